"""Runs a text model on the processor as an OpenVINO graph.

A model is traced and quantized once, in a child process (`conversion`), and its graph is kept on disk (`cache`).
Running the graph (`network`) needs neither torch nor transformers.
"""
