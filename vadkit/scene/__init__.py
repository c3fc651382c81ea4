"""All that is particular to fixed cameras: measuring their footage, and judging what is unusual in it."""
