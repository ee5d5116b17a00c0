# Three of the four rows of the IMMSBM paper's Table 1, from the corpora that its authors published.
# It needs a network connection, and no key or dump. See docs/sources/table1.md.

corpora: [spotify, twitter, reddit]
networks: []

# The paper's protocol.
split:
  by: record
  test_size: 0.1

fit:
  clusters: [3, 5, 10, 15, 20, 25, 30, 40, 50]
  orders: [2]
  restarts: 100
  restarts_per_job: 10
  smoothing: 0
  accelerate: false
  tol: 1.0e-5

selection: elbow

# Neighbouring records overlap, so the test resamples each corpus's own unit: blocks or threads.
interactions: {by: auto}

# `clusters` is the count that the paper chose. The thresholds are those of the authors' code.
corpus_settings:
  spotify:
    source: {kind: table1, name: spotify, min_count: 21, max_message_length: 15}
    paper: spotify
    clusters: 15
  twitter:
    source: {kind: table1, name: twitter, min_count: 51, max_message_length: 15}
    paper: twitter
    clusters: 15
  reddit:
    source: {kind: table1, name: reddit, min_count: 201, max_message_length: 15}
    paper: reddit
    clusters: 30
