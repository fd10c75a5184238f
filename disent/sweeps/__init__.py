"""Many runs from one command.

sweep -> planning and checking -> local, or one of Hydra's launchers -> a process for each run -> on a GPU, its card
"""
