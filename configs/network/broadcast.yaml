name: broadcast
_target_: disent.models.Broadcast
latents: 10
