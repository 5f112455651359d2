"""Chooses the rows on which a fit is tested.

``--split auto`` holds out the latest rows if the table has a time column, or is in the order of a
column with a name such as `cycle`, `run` or `year`. It holds out the last rows if:

- The target follows its previous rows, by itself or once a linear fit to the inputs is taken off.
  For a density, any column may.
- The table is sorted by a column, and another wanders in a way that no smooth function of the
  sorted one explains.

Any other table has random rows held out, even one that is sorted by an input or the target, or
arranged in blocks of a category. They are unrelated to what `default_rng` draws from the same seed.

Copies of a row stay on one side, and a note counts them. They are rows that lie much closer to each
other than chance would put them: in all columns, in the inputs or, if most rows have copies and
there are 3 to 8 inputs, in all columns but one input. The few levels of a designed experiment are
no copies, since fresh rows would repeat them too. Nor are the states to which a series returns.

Rows with one value of ``--group``, in any of the files, stay on one side. ``--group none`` treats
every row as independent.

A series has its latest complete rows held out. With no time column those are the last of the files
as given, and with ``--group`` the last whole groups. Measured values just before them start the
predictions.
"""
