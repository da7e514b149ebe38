# One small backbone.
features:
  sources:
    resnet18: {type: timm, model: resnet18.a1_in1k, taps: [layer1, layer2, layer3]}
detectors:
  stage2: {type: mahalanobis, features: [resnet18.layer2], normalize: true, shrinkage: 0.1}
  stage3: {type: mahalanobis, features: [resnet18.layer3], normalize: true, shrinkage: 0.1}
  faults: {type: fault_head, features: [resnet18.layer1, resnet18.layer2, resnet18.layer3]}
fusion: z_mean
faulted_copies: 600
