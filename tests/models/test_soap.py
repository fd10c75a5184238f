import io

import pytest
import pytorch_optimizer
import torch

from disent import DisentError
from disent.optimizers import SOAP


def descend(optimizer, gradients):
    (parameter,) = optimizer.param_groups[0]["params"]
    for gradient in gradients:
        parameter.grad = gradient.clone()
        optimizer.step()
    return parameter.detach()


def correlated(steps, rows, columns):
    torch.manual_seed(0)
    return torch.randn(rows, rows) @ (0.3 + torch.randn(steps, rows, columns)) @ torch.randn(columns, columns)


@pytest.mark.parametrize("max_side", [9, 5])
def test_it_takes_the_steps_of_pytorch_optimizers_soap(max_side):
    gradients = correlated(40, 5, 6)
    gradients[0] = torch.eye(5, 6) * torch.tensor([3.0, 5, 1, 4, 2, 0])  # whose eigenvectors one iteration finds
    shared = {"lr": 0.1, "betas": (0.9, 0.98)}
    ours = SOAP([torch.zeros(5, 6)], basis_every=7, max_side=max_side, warmup_steps=0, **shared)
    theirs = pytorch_optimizer.SOAP(
        [torch.zeros(5, 6)],
        shampoo_beta=0.97,
        precondition_frequency=7,
        max_precondition_dim=max_side,
        weight_decay=0,
        **shared,
    )
    torch.testing.assert_close(descend(ours, gradients), descend(theirs, gradients), atol=1e-3, rtol=1e-3)


@pytest.mark.parametrize("shape", [(), (6,), (2, 3), (2, 3, 2, 2)])
def test_unrotated_it_is_adam_from_the_second_step(shape):
    torch.manual_seed(0)
    gradients = torch.randn(20, *shape)
    soap = SOAP([torch.zeros(shape)], lr=0.1, max_side=0, warmup_steps=0)
    adam = torch.optim.Adam([torch.zeros(shape)], lr=0.1, betas=(0.95, 0.99))
    torch.testing.assert_close(descend(soap, gradients), descend(adam, gradients[1:]))


def test_the_rate_warms_up():
    moved = descend(SOAP([torch.zeros(1)], lr=1.0, warmup_steps=4), torch.ones(7, 1))
    assert moved.item() == pytest.approx(-(0.25 + 0.5 + 0.75 + 1 + 1 + 1))


@pytest.mark.parametrize("dtype", [torch.float32, torch.float64, torch.bfloat16])
def test_a_saved_state_goes_on_exactly(dtype):
    gradients, file = correlated(30, 4, 9).to(dtype), io.BytesIO()
    first = SOAP([torch.zeros(4, 9, dtype=dtype)], basis_every=4, max_side=5)
    second = SOAP([descend(first, gradients[:11]).clone()])
    torch.save(first.state_dict(), file)
    second.load_state_dict(torch.load(io.BytesIO(file.getvalue()), weights_only=True))
    assert torch.equal(descend(first, gradients[11:]), descend(second, gradients[11:]))


def test_a_zero_gradient_moves_nothing_and_harms_nothing():
    optimizer = SOAP([torch.ones(3, 4)], basis_every=2)
    assert torch.equal(descend(optimizer, torch.zeros(5, 3, 4)), torch.ones(3, 4))
    assert descend(optimizer, torch.ones(5, 3, 4)).sum() < 12


def test_a_step_reads_no_value_back():
    """The meta device holds no values, so reading one raises."""
    optimizer = SOAP([torch.zeros(3, 4, device="meta")], basis_every=2)
    assert descend(optimizer, torch.zeros(5, 3, 4, device="meta")).is_meta


@pytest.mark.parametrize("option", [{"betas": 0.9}, {"betas": (0.9, 1)}, {"basis_every": 0}, {"eps": 0}, {"lr": -1}])
def test_bad_settings_are_named(option):
    with pytest.raises(DisentError, match=next(iter(option))):
        SOAP([torch.zeros(1)], **option)
