# The workflow's settings. Change them in a small file of your own, which is merged into this one:
#   snakemake --cores 2 --configfile my.yaml

results: results      # tables, models, figures and report.html
downloads: downloads  # what was fetched, kept so that a new window or threshold downloads nothing
seed: 0               # of the splits and the restarts

# What runs. Each name is defined below, and gets a directory under `results`.
corpora: [example]
networks: [example_network]

split:
  by: auto              # auto (as the layout says), record, group, or run (contiguous blocks)
  test_size: 0.1
  validation_size: 0.1  # of the training data; chooses the smoothing and the held-out cluster count

fit:
  clusters: auto        # a list of counts, or auto: a grid that grows with the number of records
  orders: [2]           # inputs that interact, 2 to 4; with several, validation data chooses
  restarts: 10
  restarts_per_job: 100 # a multiple of 10; changes no result
  smoothing: auto       # pseudo-counts for each output distribution; 0 is the paper's estimate
  accelerate: true      # false is the paper's plain EM, with every restart run to the end
  max_iter: 1000        # passes over the data
  tol: 1.0e-5           # relative change of the likelihood at which a restart stops

selection: held_out     # held_out (the smallest count within one standard error of the best), aic or elbow

blend:                  # any option of interplay.Blend
  boosting: true        # add boosted trees

interactions:           # any option of interplay.interaction_test
  scale: auto           # the null: auto, odds, probit, independent, additive, relative_risk or average
  by: null              # the test's resampling unit, if it differs from split.by

full_analysis: false    # true adds the paper's tables and figures to a corpus that names no `paper`
preload_libraries: true # fork local jobs from one process that has imported the libraries (Linux)

corpus_settings:
  example:
    source: {kind: planted, records: 20000, seed: 0}  # synthetic; see docs/ for the other kinds
    paper: null               # show the paper's pubmed, twitter, reddit or spotify figures beside ours
    min_input_count: 1        # drop labels found in fewer records
    min_output_count: 1
    max_message_length: null  # drop records with more inputs
    test_ids: null            # a table with the `id` of each test record, in place of a random split
    default_grid: [2, 4, 6, 8, 12, 16]  # what `fit.clusters: auto` stands for; null goes by the size
    clusters: null            # use this cluster count, whatever `selection` would choose
    cluster_names: null       # a table of `cluster` and `name`; editing it refits nothing

network_settings:
  example_network:
    source: {kind: planted, nodes: 40, actions: 400, seed: 0}  # synthetic; or tables, or released
    models: [spin, spin_sdp, spin_paper, svm, mmcrf, ridge, frequency, empty]  # docs/networks.md has more
    models_per_job: 12  # 1 by default; changes no result
    folds: 5
    spin:               # any parameter of interplay.SPIN
      tune_for: f1      # f1 or accuracy; C, class_weight and edge_weight are chosen for it
