"""Inference with the classifiers, moderators and taggers that `finetune` trains."""
