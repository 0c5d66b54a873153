"""Tiny pretrained-looking networks with random weights, so that no test downloads one.

Use as ``from tests.hub_models import save_detector``.
"""

COCO = ("N/A", "person", "car", "bird", "cat", "dog", "horse", "sheep", "cow", "elephant", "bear", "zebra", "giraffe")
ARCHITECTURES = ("detr", "conditional_detr", "rt_detr", "d_fine", "yolos")
FEATURES = "test_vit.r160_in1k"  # timm's smallest, for model.features=


def save_detector(folder, architecture="detr", *, labels=COCO, seed=0, **processing):
    """Save a detector and its image processor, whose settings are ``processing``, for ``weights=hub:FOLDER``."""
    import torch
    import transformers

    config, processor = _configured(transformers, architecture)
    config.id2label, config.label2id = dict(enumerate(labels)), {name: label for label, name in enumerate(labels)}
    with torch.random.fork_rng(devices=[]), torch.no_grad():
        torch.manual_seed(seed)
        network = transformers.AutoModelForObjectDetection.from_config(config)
        for name, tensor in network.named_parameters():  # as initialised, outputs hardly depend on the image
            if "query_position" in name or "detection_tokens" in name or "position_embeddings" in name:
                tensor.normal_()
            elif tensor.ndim > 1:
                tensor.normal_(std=tensor[0].numel() ** -0.5)
    network.save_pretrained(folder)
    processor(**processing).save_pretrained(folder)
    return folder


def save_features(cache, name=FEATURES):
    """Put a timm network into a Hugging Face cache, as if it had been downloaded.

    To use it, patch ``huggingface_hub.constants.HF_HUB_CACHE`` to be ``cache``.
    """
    import timm
    import torch
    from safetensors.torch import save_file

    repository, commit = cache / f"models--timm--{name}", "0" * 40
    (repository / "snapshots" / commit).mkdir(parents=True)
    (repository / "refs").mkdir()
    (repository / "refs" / "main").write_text(commit)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        save_file(timm.create_model(name).state_dict(), repository / "snapshots" / commit / "model.safetensors")
    return name


def _configured(transformers, architecture):
    decoder = {"d_model": 32, "num_queries": 10, "decoder_layers": 2, "decoder_ffn_dim": 32, "encoder_layers": 1}
    decoder |= {"encoder_ffn_dim": 32, "encoder_attention_heads": 2, "decoder_attention_heads": 2}
    resnet = {"embedding_size": 8, "hidden_sizes": [8, 8, 16, 16], "depths": [1, 1, 1, 1], "layer_type": "basic"}
    if architecture == "yolos":
        sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 32}
        config = transformers.YolosConfig(**sizes, image_size=[64, 96], num_detection_tokens=10)
        return config, transformers.YolosImageProcessor
    if architecture in ("rt_detr", "d_fine"):
        backbone = transformers.RTDetrResNetConfig(**resnet, out_indices=[2, 3, 4])
        necks = {"encoder_in_channels": [8, 16, 16], "encoder_hidden_dim": 32, "decoder_in_channels": [32] * 3}
        config = transformers.AutoConfig.for_model(architecture, backbone_config=backbone, **decoder, **necks)
        return config, transformers.RTDetrImageProcessor
    backbone = transformers.ResNetConfig(**resnet, out_indices=[4])
    config = transformers.AutoConfig.for_model(architecture, backbone_config=backbone, **decoder)
    processors = {"detr": "DetrImageProcessor", "conditional_detr": "ConditionalDetrImageProcessor"}
    return config, getattr(transformers, processors[architecture])
