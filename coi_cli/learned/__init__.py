"""Everything learned: the models' inputs, their trees, fitting, and the rules that use them."""
