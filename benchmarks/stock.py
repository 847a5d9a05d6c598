"""Reference implementations from stock layers, which the benchmarks time and the tests compare with."""

import torch
from torch import nn

from mutstudy.models.spinn import Spinn
from mutstudy.models.transformer import Transformer

STOCK_NAMES = {"qkv.": "self_attn.in_proj_", "out.": "self_attn.out_proj."}


class StockNetwork(nn.Module):
    """`nn.TransformerEncoder` on samples padded to 512 tokens, with the weights of the package's `network`."""

    def __init__(self, network):
        super().__init__()
        config = self.config = network.config
        self.fusion, self.cls, self.head = network.fusion, network.cls, network.head
        layer = nn.TransformerEncoderLayer(
            config.width, config.heads, 2 * config.width, dropout=0, batch_first=True, norm_first=True
        )
        self.encoder = nn.TransformerEncoder(layer, config.layers, enable_nested_tensor=False)
        weights = network.layers.state_dict()
        for name, stock_name in STOCK_NAMES.items():
            weights = {key.replace(name, stock_name): value for key, value in weights.items()}
        self.encoder.layers.load_state_dict(weights)

    def forward(self, tokens):
        categorical, numeric, mask = tokens.pad_tokens()
        x = self.fusion(categorical.reshape(mask.size, -1), numeric.reshape(mask.size, -1)).unflatten(0, mask.shape)
        x = torch.cat([self.cls.expand(len(x), 1, -1), x], 1)
        mask = nn.functional.pad(torch.as_tensor(mask), (1, 0), value=True)
        x = self.encoder(x, src_key_padding_mask=~mask)
        if self.config.pooling == "mean":
            return self.head((x * mask[..., None]).sum(1) / mask.sum(1, keepdim=True))
        return self.head(x[:, 0])


class StockTransformer(Transformer):
    """The same estimator around the stock encoder."""

    def build_network(self):
        return StockNetwork(super().build_network())


class DenseSpinn(Spinn):
    """SPINN with a dense first layer. Pass `screen=False`, so that it stores every gene."""

    def _multiply(self, rows, table):
        return torch.as_tensor(rows.toarray()) @ table
