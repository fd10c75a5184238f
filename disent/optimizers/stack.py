"""SOAP's linear algebra, on a stack of matrices of one shape."""

from typing import Any

import torch
from torch import Tensor

State = dict[str, Any]
Sides = list[Tensor | None]  # square matrices for the rows and for the columns; None leaves that side unrotated

MOST_PENDING = 10  # gradients that wait to be added to the covariances


class Stack:
    """Each tensor has a first axis over the matrices. Their states are copied in, and left holding views of it."""

    def __init__(self, states: list[State], pending: Tensor, *vectors: Tensor) -> None:
        shape = len(states), *states[0]["mean"].shape
        self.mean, self.square, self.rotated, self.plain = (vector.view(shape) for vector in vectors)
        self.covariances, self.bases = _stack_sides(states, "covariances"), _stack_sides(states, "bases")
        self.inverses = [None if basis is None else basis.mT for basis in self.bases]
        stacked = {"mean": self.mean, "square": self.square}
        self.rotates = any(basis is not None for basis in self.bases)
        if self.rotates:
            self.gradients = stacked["gradients"] = pending.unflatten(1, shape).transpose(0, 1)
        for name, stack in stacked.items():
            for state, view in zip(states, stack, strict=True):
                state[name] = view.copy_(state[name]) if name in state else view
        self.views = [dict(state) for state in states]  # kept, so that no other tensor gets the id of one

    def rotate(self, matrices: Tensor, out: Tensor) -> None:
        _multiply(self.inverses[0], matrices, self.bases[1], out)

    def rotate_back(self, matrices: Tensor, out: Tensor) -> None:
        _multiply(self.bases[0], matrices, self.inverses[1], out)

    def add_to_covariances(self, pending: int, beta: float) -> None:
        """What `pending` steps of C ← β C + (1 − β) G Gᵀ come to."""
        ages = torch.arange(pending - 1, -1, -1, device=self.mean.device, dtype=self.mean.dtype)
        gradients = self.gradients[:, :pending] * (beta ** (ages / 2))[:, None, None]
        for covariance, side in zip(self.covariances, (gradients.mT, gradients), strict=True):
            if covariance is not None:
                vectors = side.flatten(1, 2)  # (matrices, pending × the other side, this side)
                covariance.baddbmm_(vectors.mT, vectors, beta=beta**pending, alpha=1 - beta)

    def renew_bases(self) -> None:
        """One power iteration, with the vectors sorted by their eigenvalues. The moments move with them."""
        self.rotate_back(self.mean, out=self.plain)
        for axis, covariance, inverse in zip((1, 2), self.covariances, self.inverses, strict=True):
            if covariance is not None and inverse is not None:
                images = inverse @ covariance  # a row for each vector, as LAPACK wants them
                if covariance.is_cuda:  # Cholesky's method needs a floor, so that no vector is 0
                    images.addcmul_(1e-6 * covariance.diagonal(0, 1, 2).sum(1)[:, None, None] + 1e-30, inverse)
                order = (inverse * images).sum(2, keepdim=True).argsort(dim=1, descending=True, stable=True)
                inverse.copy_(_orthonormal(images.gather(1, order.expand_as(images)).mT).mT)
                order = order if axis == 1 else order.mT
                self.square.copy_(self.square.gather(axis, order.expand_as(self.square)))
        self.rotate(self.plain, out=self.mean)


def _stack_sides(states: list[State], name: str) -> Sides:
    sides = zip(*(state[name] for state in states), strict=True)
    stacks = [None if side[0] is None else torch.stack(side) for side in sides]
    for index, state in enumerate(states):
        state[name] = [None if stack is None else stack[index] for stack in stacks]
    return stacks


def _multiply(left: Tensor | None, matrices: Tensor, right: Tensor | None, out: Tensor) -> None:
    if right is not None:
        torch.bmm(matrices if left is None else left.bmm(matrices), right, out=out)
    elif left is not None:
        torch.bmm(left, matrices, out=out)
    else:
        out.copy_(matrices)


def _orthonormal(columns: Tensor) -> Tensor:
    """torch has no QR in half precision, and only lately on MPS."""
    if columns.is_cuda:
        return _by_cholesky(columns)
    device, dtype = "cpu" if columns.is_mps else columns.device, torch.promote_types(columns.dtype, torch.float32)
    return torch.linalg.qr(columns.to(device, dtype)).Q


def _by_cholesky(columns: Tensor) -> Tensor:
    """CUDA's QR takes one matrix at a time. Cholesky's takes them all, but squares the condition number."""
    q = columns.double()
    q = q / q.norm(dim=1, keepdim=True)
    eye = torch.eye(q.shape[2], device=q.device, dtype=q.dtype)
    for shift in (1e-12, 1e-14):
        upper = torch.linalg.cholesky_ex(q.mT @ q + shift * eye, upper=True).L
        q = torch.linalg.solve_triangular(upper, q, upper=True, left=False)
    return q
