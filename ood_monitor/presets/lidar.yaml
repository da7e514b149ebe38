# The LiDAR chain of every preset.
features: {}
detectors:
  mahalanobis: {type: mahalanobis, features: [sweep]}
  knn: {type: knn, features: [sweep]}
fusion: z_mean
