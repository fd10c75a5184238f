"""The Latents tab of TensorBoard. Only `loading` and `explorer` need torch, and they wait until sliders are asked for.

folder -> catalogue -> validations (history and logged pictures), or loading -> explorer (a checkpoint, live)
"""
