# The data that the papers' authors released.

corpora: [spotify_released, omicron]

split:
  by: record  # the authors' test ids are single records, so validation draws single records too
interactions:
  by: auto    # the test keeps overlapping windows together

fit:
  restarts: 100

corpus_settings:
  spotify_released:
    source: {kind: released}
    paper: spotify  # another crawl than the paper's, so its figures are only a guide
    min_output_count: 21
    test_ids: released
    default_grid: [3, 5, 10, 15, 20, 25, 30, 40, 50]
  omicron:  # every combination of 15 mutations, with its affinity for ACE2
    source: {kind: omicron}

networks: [memeS, memeM, memeL, memeS_realigned, memeM_realigned, memeL_realigned, L100, L500]

network_settings:
  memeS: {source: {kind: released, name: memeS}, models_per_job: 13}
  memeM: {source: {kind: released, name: memeM}, models_per_job: 13}
  memeL: {source: {kind: released, name: memeL}, models_per_job: 13}
  # As released, the meme features are off by one row and predict nothing.
  memeS_realigned: {source: {kind: released, name: memeS, realigned: true}, models_per_job: 13}
  memeM_realigned: {source: {kind: released, name: memeM, realigned: true}, models_per_job: 13}
  memeL_realigned: {source: {kind: released, name: memeL, realigned: true}, models_per_job: 13}
  L100:
    source: {kind: released, name: L100}
    models_per_job: 13
    # The paper compares greedy with SDP on this set alone.
    models: [spin, spin_accuracy, spin_paper, spin_activation, spin_sdp, spin_exponential, spin_diffusion,
             svm, mmcrf, ridge, frequency, empty]
  L500: {source: {kind: released, name: L500}, models_per_job: 13}
