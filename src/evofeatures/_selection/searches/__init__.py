"""Searches propose masks and learn their losses. Their state is plain arrays, so it pickles.

Each method is as commonly described, with the departures in docs/selection-methods.md and these
smaller choices. In all, a subset over the size limit is trimmed, and an empty one gains a column.
A swarm's gbest is its best subset so far.

- `relief` and `relieff` weight the classes by their shares.
- `focus` seeks a subset as consistent as all columns together.
- `ga` has uniform crossover, tournaments and one elite.
- `pso-be` finds clusters by average linkage. In an iteration, each drops one column from gbest if
  the score gets no worse.
- `pso-dfs`, `pso-lsrg` and `pso-lssu` score on min-max scaled columns. `pso-dfs` starts with 50
  columns, or 150 for several classes, and at most half of all. `pso-lsrg` empties gbest for one
  move after `reset_after` stalled iterations. `pso-lssu` has Manhattan distances, and its local
  search also drops columns that binning left uncut.
- `nspsofs` draws leaders from the least crowded tenth of the first front.
- `cmdpsofs` has the operators of OMOPSO. Its binary form moves as `bpso`.
- `paes` takes `population_size` steps in an iteration, so that budgets match.
- In `aco`, the iteration's best ant lays pheromone on the nodes, where it stays between 0.1 and 6.
  The heuristic is symmetrical uncertainty with the class.
- After a stall, `de-wheel` deals the columns to its wheels again, and each member restarts from
  about half of the best subset.
- `abc` abandons a food source after 50 failed trials (`limit`). The scale of a move falls from 0.9
  to 0.5 over the first 100 iterations, whatever `max_iter` is.
- `lcs` evolves up to `population_size` single rules, and keeps the columns that accurate rules use
  at least as often as the mean.
- `lcs-pittsburgh` evolves lists of up to `max_rules` rules, each with up to four thresholds, beside
  subsets that evolve as in `mbega`. A list's loss is its training error, on up to 1,000 sampled
  rows, plus `condition_cost` for each threshold. The result is the part of the best subset that the
  best list reads.
"""
