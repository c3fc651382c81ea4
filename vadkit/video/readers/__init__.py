"""Readers: one for each way of decoding a file or a folder of images, and the parts that they share."""
