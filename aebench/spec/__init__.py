"""What a trial is: typed, frozen, and free of torch and Hydra."""
