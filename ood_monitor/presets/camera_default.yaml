# Fault heads name what they were taught, distances catch what nobody injected,
# and a second, different backbone catches new content.
features:
  sources:
    resnet50: {type: timm, model: resnet50.a1_in1k, taps: [layer1, layer2, layer3]}
    dinov2: {type: timm, model: vit_small_patch14_dinov2.lvd142m, taps: [cls]}
detectors:
  stage2: {type: mahalanobis, features: [resnet50.layer2], normalize: true, shrinkage: 0.1}
  stage3: {type: mahalanobis, features: [resnet50.layer3], normalize: true, shrinkage: 0.1}
  novelty: {type: knn, features: [dinov2.cls], normalize: true}
  faults: {type: fault_head, features: [resnet50.layer1, resnet50.layer2, resnet50.layer3]}
fusion: z_mean
