"""Binary and multinomial logits."""
