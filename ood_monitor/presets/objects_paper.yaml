# The paper's Fisher(MSP, KNN). Energy is reported, and has no vote.
features: {}
detectors:
  msp: {type: classifier, features: [descriptor], rule: msp, optional: true}
  energy: {type: classifier, features: [descriptor], rule: energy, optional: true}
  knn: {type: knn, features: [descriptor], k: 50, standardize: true}
weights: {energy: 0}
fusion: fisher
