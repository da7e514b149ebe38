# The LiDAR chain of every preset.
features: {}
detectors:
  # Not standardised: `sweep` is already in units of what a change of street explains.
  knn: {type: knn, features: [sweep]}
  fault_head: {type: fault_head, features: [symptoms], l2: 0.001}
fusion: z_mean
ordinary: {knn: 1.2, fault_head: 2}
