# Your own CSV, TSV, xlsx, Parquet, ARFF, LIBSVM, npy, npz, ts or tsf file. See docs/reference/files.md.
# A column is given by its name or its number, from 0; -1 is the last.
family: file
name: null          # shown in results; null: the file's name
root: null          # not used: paths start at the working folder
batch_size: 32      # rows a step
val_fraction: null  # share of the training part kept for validation; null: 0.2
train_size: null    # use only this many training rows, validation included; null: all
scaling: auto       # none, global, standard or minmax; auto: standard for tables and logs, global for series
path: null          # the file
test_path: null     # its test rows; null: a seeded 20% of the rows
label: null         # the class column, or array of a .npz; optional for reconstruction
kind: auto          # table, series (the columns are time steps) or image; auto: series for 3-D arrays, images for 4-D
drop: []            # columns to leave out
keep: []            # columns of numbers to keep although they look like a counter
categorical: []     # columns to one-hot code even if they hold numbers or many values
missing: []         # further marks of a missing cell, such as [-999, unknown]
group: null         # the column that names a subject, whose rows stay on one side of every split; in a log, the machine
unlabelled: drop    # rows with no label: drop, or keep them in the training part
unlabelled_mark: null  # a label that means none, such as -1, or a list of them
grouped: true       # keep repeated rows on one side of every split
header: null        # whether the first row names the columns; null: decide from the cells
skip_rows: 0        # lines to pass over at the top
separator: null     # comma, semicolon, tab, pipe, space or one character; null: decide from the lines
decimal: null       # point or comma; null: decide from the cells
charset: utf-8-sig  # of a text table: UTF-8 with or without a byte-order mark, or cp1252, utf-16, ...
sheet: null         # of an Excel file; null: the only one with a table
match_case: false   # true keeps labels and categories such as "a" and "A" apart
merge: true         # false takes them exactly as written, so that 250 and 250.0 differ too
gaps: mask          # missing values in a series: mask (training mean in, not scored) or interpolate
lengths: pad        # short series: pad (with masked steps) or resample to the longest
# A log, whose rows follow each other in time:
time: null          # the column of times, or [date,hour]; null: the file's order
time_format: null   # such as '%y-%m-%d %H:%M', or iso, unix or number; null: decide from the cells
day_first: null     # whether 01/02/2024 is in February; null: decide from the dates
window: null        # rows a window, or auto to find that from the training rows; null: 1
stride: 1           # rows from one window to the next
train_rows: null    # each machine's first so many rows are the training part, validation included; null: 80%
pause: null         # no window spans a longer step: seconds, the column's unit, or 2h; null: ten usual steps
step: null          # resample to this step, such as 10min; null: only if the steps are irregular; false: never
channel: null       # in a long file, the column or columns that name each reading; null: decide from the file
value: null         # in a long file, the column of readings; null: decide from the file
counters: null      # cumulative columns, whose increments are used; null: decide from the training rows
