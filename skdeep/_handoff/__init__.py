"""How pretrained layers reach the estimator that fine-tunes them."""
