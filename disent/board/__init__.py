"""The Latents tab of TensorBoard. Only `loading` and what it builds need torch, and they wait for the first slider.

folder -> catalogue -> listing (the runs, labelled), validations (their records), or loading -> explorer (a live model)
"""
