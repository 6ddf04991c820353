"""Open-MAGVIT2, a released video tokenizer of the paper's shape, which is used frozen."""
