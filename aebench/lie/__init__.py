"""Generators of Lie groups, and their least-squares fit."""
