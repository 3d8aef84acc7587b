"""GP with one tree to an individual, for classes: the engine, its fitnesses and its methods.

Zhang and Xue's tutorial only outlines the methods, so these are our choices:

- The budget and the operators. The constructor's `single-tree` adds `max`, `sqrt` and
  `if_positive`, and has 1 to 3 trees for each column, at least 500.
- Trees see z-scores. Of equally fit trees the smaller wins, and a perfect tree ends its run.
- With over two classes, each gets a run against the rest. The classifier scales and clips the trees
  so that they compare.
- In `class-interval`, an interval in which another class is the majority ranks last.
- `subtrees` leaves out constant and repeated outputs.
- The tutorial's fourth output set, read literally, equals its second. We take it as "root+leaves".
- `gp-rank` breaks ties by information gain.
"""
