# The whole study with the papers' settings. It needs, as docs/sources/ explains:
#   PubMed   NCBI_EMAIL in the environment, and NCBI_API_KEY to go faster
#   Spotify  SPOTIPY_CLIENT_ID and SPOTIPY_CLIENT_SECRET in the environment, and `interplay acquire
#            spotify-login`; read Spotify's terms first
#   Reddit   the dump named below, and spaCy's model
#   Twitter  the two files named below
# A dry run (--dry-run) lists what is missing. table1.yaml needs none of it.

corpora: [pubmed, spotify, reddit, twitter]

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

# The test resamples each corpus's own unit: playlists, threads or users.
interactions: {by: auto}

# The limit on a message's length is that of the authors' code. The rest is from the paper's text.
corpus_settings:
  pubmed:
    paper: pubmed
    max_message_length: 15
    source:
      kind: pubmed
      route: api  # or baseline, which downloads all of PubMed and needs no key
      major_only: both
  spotify:
    paper: spotify
    max_message_length: 15
    source:
      kind: spotify
      playlists: 2000
      window: 4
      min_count: 51
  reddit:
    paper: reddit
    max_message_length: 15
    source:
      kind: reddit
      files: [RC_2019-05.zst]
      subreddits: [news]
      first_day: "2019-05-01"
      last_day: "2019-05-31"
      min_count: 200
  twitter:
    paper: twitter
    max_message_length: 15
    source:
      kind: twitter
      tweets: link_status_search_with_ordering_real_csv.zip
      follows: active_follower_real_sql.zip
      min_chain: 50
      max_repeats: 5
      window: 3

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
