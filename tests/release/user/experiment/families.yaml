# @package _global_
# The other families of data that need no download.
blocks:
  - [model=mean, data=images, data.path=pictures, "data.size=8,4", "data.grey=false,true"]
  - [model=mean, data=splice, data.path=letters.fasta, "data.encoding=one_hot,scalar"]
  - [model=mean, data=orbit, "data.name=rotation,shift,torus", "data.features=32,8", "data.extent=0.5,1"]
  - [model=mean, data=ucr, "data.name=GunPoint,JapaneseVowels,BasicMotions"]
