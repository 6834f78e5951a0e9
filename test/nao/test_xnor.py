"""XNOR layers on packed bits, and the export of every verifier network."""

import numba
import numpy as np
import pytest
import torch

from nao_detector_ros.detection.verifier import load_verifier
from nao_detector_ros.training.networks.verifier import (
    PATCH_SIZES,
    build_verifier,
    export_verifier,
    verifier_spec,
)
from nao_detector_ros.training.networks.xnor import Block, binarise
from nao_detector_ros.xnor.kernels import gemm
from onboard_common.errors import InputError


@pytest.mark.parametrize(
    ("inputs", "outputs", "kernel", "padding", "pool"),
    [(8, 8, 3, 1, 0), (16, 32, 3, 1, 2), (64, 24, 1, 0, 0), (96, 16, 5, 2, 3), (72, 8, 9, 0, 0)],
)
def test_the_packed_layer_equals_pytorch(inputs, outputs, kernel, padding, pool):
    torch.manual_seed(0)
    block = Block(inputs, outputs, kernel, padding, pool, binary=True)
    block(torch.randn(4, inputs, 9, 9) * 2 + 1)  # gives the batch norm statistics of its own
    features = torch.randn(3, inputs, 9, 9)
    expected = block.eval()(features).permute(0, 2, 3, 1).detach().numpy()
    packed = block.packed()
    assert packed.weights.nbytes <= outputs * (inputs * kernel**2 / 8 + 8)
    np.testing.assert_allclose(
        packed(features.permute(0, 2, 3, 1).contiguous().numpy()), expected, atol=1e-4
    )


def test_the_product_counts_bits_in_hardware():
    fresh = numba.njit(gemm.py_func)  # cached code cannot be inspected
    words, floats = np.ones((1, 1), np.uint64), np.ones(1, np.float32)
    fresh(words, floats, words, 64, floats, floats, np.ones((1, 1), np.float32))
    assert "cnt" in fresh.inspect_asm(fresh.signatures[0])


def test_the_gradient_passes_straight_through_between_minus_one_and_one():
    values = torch.tensor([-2, -0.5, 0.5, 2], requires_grad=True)
    signs = binarise(values)
    signs.sum().backward()
    assert (signs.tolist(), values.grad.tolist()) == ([-1, -1, 1, 1], [0, 1, 1, 0])


@pytest.mark.parametrize("architecture", PATCH_SIZES)
def test_each_network_exports_equal_to_pytorch(architecture, tmp_path):
    torch.manual_seed(0)
    spec = verifier_spec(architecture)
    network = build_verifier(spec, pretrained=False)
    patches = torch.rand(4, 3, spec.patch_size, spec.patch_size) * 255
    for layer in network.modules():
        layer.momentum = None  # one batch then sets the statistics, so the outputs differ
    network(patches)
    expected = network.eval()(patches).detach().numpy()
    export_verifier(network, spec, tmp_path)
    error = np.abs(load_verifier(spec, tmp_path)(patches.numpy()) - expected)
    assert np.median(error) < 0.05 * expected.std(0).mean()


def test_packed_layers_that_do_not_fit_are_refused(tmp_path):
    spec = verifier_spec("minidarknet-cifar10-xnor")
    export_verifier(build_verifier(spec), spec, tmp_path)
    arrays = dict(np.load(tmp_path / spec.file))
    np.savez(tmp_path / spec.file, **arrays | {"0.weights": arrays["0.weights"][:1]})
    with pytest.raises(InputError, match="damaged"):
        load_verifier(spec, tmp_path)
