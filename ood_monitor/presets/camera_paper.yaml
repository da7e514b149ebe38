# The paper's headline mix. MC-Dropout joins it once `resnet50` is a trained classifier
# with the taps `pooled` and `logits`.
features:
  sources:
    resnet50: {type: timm, model: resnet50.a1_in1k, taps: [layer4]}
    dinov2: {type: timm, model: vit_base_patch14_dinov2.lvd142m, taps: [cls]}
    dct: {type: dct}
detectors:
  resnet50: {type: mahalanobis, features: [resnet50.layer4], form: auto, shrinkage: 0.001}
  dinov2: {type: mahalanobis, features: [dinov2.cls], form: auto, shrinkage: 0.001}
  dct: {type: mahalanobis, features: [dct], shrinkage: 0.001}
  mc_dropout: {type: mc_dropout, features: [resnet50.pooled, resnet50.logits], optional: true}
fusion: z_mean
