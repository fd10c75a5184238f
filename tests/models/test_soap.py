import copy
import io

import pytest
import pytorch_optimizer
import torch

from disent import DisentError
from disent.optimizers import SOAP
from disent.optimizers.stack import _by_cholesky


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
@pytest.mark.parametrize("decay", [0, 0.3])
def test_unrotated_it_is_adamw_from_the_second_step(shape, decay):
    torch.manual_seed(0)
    gradients = torch.randn(20, *shape)
    soap = SOAP([torch.zeros(shape)], lr=0.1, max_side=0, warmup_steps=0, weight_decay=decay)
    adam = torch.optim.AdamW([torch.zeros(shape)], lr=0.1, betas=(0.95, 0.99), weight_decay=decay)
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


SHAPES = [(4, 6), (6,), (4, 3, 2), (4, 20), (20, 30), (6,), (20, 4)]


def steps_together(optimizers, gradients):
    for step in gradients:
        parameters = [parameter for optimizer in optimizers for parameter in optimizer.param_groups[0]["params"]]
        for parameter, gradient in zip(parameters, step, strict=True):
            parameter.grad = gradient
        for optimizer in optimizers:
            optimizer.step()
    return parameters


@pytest.mark.parametrize("basis_every", [3, 13])
def test_stacked_parameters_move_as_they_would_alone(basis_every):
    """Also when one has no gradient for a while, or has its state reset."""
    torch.manual_seed(0)
    gradients = [[torch.randn(shape, dtype=torch.float64) for shape in SHAPES] for _ in range(30)]
    gradients[5][0] = gradients[6][0] = None
    options = {"lr": 0.1, "max_side": 8, "basis_every": basis_every, "eps": 1e-3}
    together = [SOAP([torch.zeros_like(gradient) for gradient in gradients[0]], **options)]
    alone = [SOAP([torch.zeros_like(gradient)], **options) for gradient in gradients[0]]
    moved = []
    for optimizers in (together, alone):
        del optimizers[-1].state[steps_together(optimizers, gradients[:20])[-1]]
        moved.append(steps_together(optimizers, gradients[20:]))
    torch.testing.assert_close(*moved)


@pytest.mark.parametrize("basis_every", [7, 12])
def test_a_state_with_no_pending_gradients_goes_on(basis_every):
    """Earlier releases added each gradient to the covariances at once, and saved neither `pending` nor `gradients`."""
    gradients = correlated(30, 5, 5).double()
    unbroken = SOAP([torch.zeros(5, 5).double()], lr=0.1, basis_every=basis_every)
    resumed = SOAP([descend(unbroken, gradients[:17]).clone()])
    saved = copy.deepcopy(unbroken.state_dict())
    state, weights = saved["state"][0], 0.03 * 0.97 ** torch.arange(16, -1, -1.0).double()
    del state["pending"], state["gradients"]
    state["covariances"] = [torch.einsum("t,tij,tkj->ik", weights, g, g) for g in (gradients[:17], gradients[:17].mT)]
    resumed.load_state_dict(saved)
    torch.testing.assert_close(descend(resumed, gradients[17:]), descend(unbroken, gradients[17:]))


def test_a_rate_that_is_a_tensor_gives_the_same_steps():
    gradients, options = correlated(30, 5, 4), {"lr": 0.1, "weight_decay": 0.2, "warmup_steps": 9, "basis_every": 4}
    plain, dialled = (SOAP([torch.ones(5, 4)], **options) for _ in range(2))
    dialled.param_groups[0]["lr"] = torch.tensor(0.1)
    torch.testing.assert_close(descend(dialled, gradients), descend(plain, gradients), rtol=1e-4, atol=1e-5)


def test_cholesky_twice_is_qr_even_for_badly_conditioned_columns():
    torch.manual_seed(0)
    left, right = torch.linalg.qr(torch.randn(2, 3, 40, 40, dtype=torch.float64)).Q
    columns = left * torch.logspace(0, -5, 40, dtype=torch.float64) @ right
    q, r = torch.linalg.qr(columns)
    torch.testing.assert_close(_by_cholesky(columns), q * r.diagonal(0, 1, 2).sign()[:, None], rtol=0, atol=1e-8)
