"""LaBSE: sentence and word vectors, in int8 on a CPU and float16 on a GPU."""
