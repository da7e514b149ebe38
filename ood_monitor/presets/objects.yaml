# Two views of an object's shape catch what is unknown, and the head catches a degraded one.
features: {}
detectors:
  size: {type: knn, features: [size], k: 20, standardize: true}
  encoder: {type: point_encoder}
  faults: {type: fault_head, features: [texture], l2: 0.001}
fusion: fisher
faulted_copies: 3600
