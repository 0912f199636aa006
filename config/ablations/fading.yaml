# MNIST at the paper's size with unbiased negative statistics, under which the top layer fades.
# docs/replication.md sets it beside the record.

datasets: [mnist]
experiments: [likelihood, classification, baselines, inference, tightness, timing, reverse_ais]

training: {negative: averaged, top_sparsity_cost: 0.1, last_rate: 0.0001}

variations:
  more_seeds:                 # their gap is the paper's main claim
    strategies: [MF-1, MFRec-1]
    experiments: [likelihood]
    seeds: [1, 2]
  code_2009: &code_2009       # the settings of the first author's code for the 2009 DBM paper
    strategies: [MF-1, MFRec-1]
    training: {negative: mean_field, rate: 0.001, top_sparsity_cost: 0.001}
  more_runs:                  # one rare run in a hundred can move log Z by a nat
    experiments: [likelihood]
    likelihood: {runs: 500}
  code_2009_more_runs:        # and these models' runs scatter more
    <<: *code_2009
    experiments: [likelihood]
    likelihood: {runs: 500}
  one_epoch:                  # is it the long joint training that costs the classifier?
    strategies: [MFRec-1]
    experiments: [classification]
    training: {epochs: 1, curve_points: 0}
