import numpy as np
import pytest
import torch

from roadcast.models.layers import FEWEST_ONEDNN_COLUMNS, Dense


@pytest.mark.parametrize("has_bias", [False, True])
@pytest.mark.parametrize("has_residual", [False, True])
def test_a_wide_dense_layer_is_the_same_product_with_or_without_gradients(has_bias, has_residual):
    layer, values = Dense(5, 3, has_bias), torch.randn(5, 2, 2 * FEWEST_ONEDNN_COLUMNS)[..., ::2]
    onto = torch.randn(3, 2, 1).expand(3, *values.shape[1:]) if has_residual else None
    expected = np.einsum("oi,iws->ows", layer.weight.detach().numpy(), values.numpy())
    expected += layer.bias.detach().numpy()[..., None] if has_bias else 0
    expected += onto.numpy() if has_residual else 0
    for mode in (torch.enable_grad, torch.inference_mode):
        with mode():
            np.testing.assert_allclose(layer(values, onto).detach(), expected, atol=1e-5)
