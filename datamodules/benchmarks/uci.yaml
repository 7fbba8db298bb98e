# Each table gives `upstream`, its path in the repository, and `size`, the file's rows and columns.
# Columns count from 0.
defaults:
  separator: comma
  header: false
  label: -1
  ids: []                # columns that name a row and are no feature
  subject: null          # the column that names the person measured
  subject_ends_at: null  # the subject is the text before the last of these
  zero_is_missing: []    # columns in which 0 is no possible measurement
  mirrors: []            # where a table that the repository has withdrawn is fetched from
  checksum: null

tables:
  australian:
    upstream: statlog/australian/australian.dat
    size: [690, 15]
    separator: space
  banknote:
    upstream: 00267/data_banknote_authentication.txt
    size: [1372, 5]
  breast-cancer-wisconsin:
    upstream: breast-cancer-wisconsin/breast-cancer-wisconsin.data
    size: [699, 11]
    ids: [0]
  german:
    upstream: statlog/german/german.data-numeric
    size: [1000, 25]
    separator: space
  heart:
    upstream: statlog/heart/heart.dat
    size: [270, 14]
    separator: space
  ilpd:
    upstream: 00225/Indian Liver Patient Dataset (ILPD).csv
    size: [583, 11]
  ionosphere:
    upstream: ionosphere/ionosphere.data
    size: [351, 35]
  parkinsons:
    upstream: parkinsons/parkinsons.data
    size: [195, 24]
    header: true
    label: status
    ids: [name]
    subject: name
    subject_ends_at: _
  pima:
    upstream: pima-indians-diabetes/pima-indians-diabetes.data
    size: [768, 9]
    zero_is_missing: [1, 2, 3, 4, 5]
    mirrors:
      - https://raw.githubusercontent.com/jbrownlee/Datasets/master/pima-indians-diabetes.data.csv
      - https://raw.githubusercontent.com/nebiljabari/Pima-Indian-Diabetes-Study/644641bcb55ac6bf7750c4ab54a26b5e8e922925/pima-indians-diabetes.data
    # The first copy lacks the final newline.
    checksum: sha256:6bfe5d0f379d17a0e0819b996407e3c09bf80febd4287f2ed212190dfff154af,06f5b7c2cd7bca686fda4f92eab5f61e7ff6426a9acefa2e3dda04fc54293cf5
  seeds:
    upstream: 00236/seeds_dataset.txt
    size: [210, 8]
    separator: space
  sonar:
    upstream: undocumented/connectionist-bench/sonar/sonar.all-data
    size: [208, 61]
  spambase:
    upstream: spambase/spambase.data
    size: [4601, 58]
  vote:
    upstream: voting-records/house-votes-84.data
    size: [435, 17]
    label: 0
  wdbc:
    upstream: breast-cancer-wisconsin/wdbc.data
    size: [569, 32]
    label: 1
    ids: [0]
  wine:
    upstream: wine/wine.data
    size: [178, 14]
    label: 0
