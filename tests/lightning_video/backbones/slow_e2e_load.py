"""E2E-LOAD on one whole video at once, with every logit and mask written out. Tokens are (T, N, C)."""

import math
from itertools import product

import torch
import torch.nn.functional as F


def pool(operation, tokens, side, has_class):
    """Runs ``operation`` on (C, T, side, side)."""
    patches = tokens[:, int(has_class) :].permute(2, 0, 1).unflatten(2, (side, side))
    pooled = operation(patches).flatten(2).permute(1, 2, 0)
    return torch.cat([tokens[:, :1], pooled], dim=1) if has_class else pooled


def pool_head(layer, tokens, side, has_class):
    kernel = layer.kernel[:, :, None] if has_class else layer.kernel
    time, space = layer.stride
    padding = (0 if has_class else 1, 1, 1)

    def convolve(maps):
        return F.conv3d(maps, kernel, None, (time, space, space), padding, groups=len(kernel))

    return layer.norm(pool(convolve, tokens, side, has_class))


def entry(table, query, num_queries, key, num_keys):
    finer = max(num_queries, num_keys)
    assert len(table) == 2 * finer - 1
    return table[query * finer // num_queries + (num_keys - 1 - key) * finer // num_keys]


def attend(tables, q, k, v, query_class, key_class, time_vector=None):
    """One head. ``time_vector(query frame, key frame)`` is None where the key is out of sight."""
    logits = torch.einsum("tnd,smd->tnsm", q, k) / math.sqrt(q.shape[-1])
    q_side, k_side = math.isqrt(q.shape[1] - query_class), math.isqrt(k.shape[1] - key_class)
    for n, m in product(range(q_side**2), range(k_side**2)):
        row = entry(tables.rows, n // q_side, q_side, m // k_side, k_side)
        column = entry(tables.columns, n % q_side, q_side, m % k_side, k_side)
        logits[:, n + query_class, :, m + key_class] += (q[:, n + query_class] @ (row + column))[:, None]
    for t, s in product(range(len(q)), range(len(k))) if time_vector else ():
        vector = time_vector(t, s)
        logits[t, :, s] += -math.inf if vector is None else (q[t] @ vector)[:, None]
    attended = logits.flatten(2).softmax(dim=-1) @ v.flatten(0, 1)
    attended[:, query_class:] += q[:, query_class:]
    return attended


def run_block(block, tokens, kind):
    has_class = kind != "memory"
    side, heads = math.isqrt(tokens.shape[1] - has_class), block.shape.heads
    normed = block.norm(tokens)
    qkv = block.qkv(normed).unflatten(-1, (3, heads, -1))
    outputs = []
    for head in range(heads):
        pools = (block.pool_q, block.pool_k, block.pool_v)
        q, k, v = (pool_head(layer, qkv[:, :, i, head], side, has_class) for i, layer in enumerate(pools))

        def time_vector(t, s, q=q, k=k):
            if kind == "buffer":
                return torch.zeros(q.shape[-1]) if t == s else None
            if kind == "short term":
                return block.lags[t - s] if 0 <= t - s < block.window else None
            return entry(block.times, t, len(q), s, len(k))

        outputs.append(attend(block.attention, q, k, v, int(has_class), int(has_class), time_vector))

    time, space = block.shape.query_stride
    kernel, padding = (2 * time - 1, 2 * space - 1, 2 * space - 1), (time - 1, space - 1, space - 1)
    skip = block.widen(normed) if block.widen else tokens
    skip = pool(lambda maps: F.max_pool3d(maps, kernel, (time, space, space), padding), skip, side, has_class)
    tokens = skip + block.output(torch.cat(outputs, dim=-1))
    return tokens + block.mlp(tokens)


def summarise(model, patches, refresh):
    """The memory at frame ``refresh``: the latest sampled frames that have left the window."""
    memory = model.memory
    older = range(-100 * memory.stride, refresh - model.window + 1, memory.stride)
    absent = memory.absent.expand_as(patches[0])
    tokens = torch.stack([patches[frame] if frame >= 0 else absent for frame in older[-memory.length :]])
    for block in memory.blocks:
        tokens = run_block(block, tokens, "memory")
    return memory.keys_values(tokens)


def fuse(fusion, frame, summary):
    queries = fusion.queries(frame[None]).chunk(fusion.heads, dim=-1)
    keys, values = (half.chunk(fusion.heads, dim=-1) for half in summary.chunk(2, dim=-1))
    heads = [attend(fusion.attention, *qkv, 1, 0) for qkv in zip(queries, keys, values, strict=True)]
    frame = frame + fusion.attention_scale * fusion.output(torch.cat(heads, dim=-1)[0])
    return frame + fusion.mlp_scale * fusion.mlp(frame)


def slow_e2e_load(model, video, context=0):
    """The short-term blocks start at frame ``context``; the memory always starts at frame 0."""
    tokens = model.stem((video - 0.45) / 0.225).flatten(2).transpose(1, 2)
    tokens = torch.cat([model.class_token.expand(len(video), 1, -1), tokens], dim=1)
    for block in model.buffer:
        tokens = run_block(block, tokens, "buffer")
    stride = model.memory.stride
    summaries = [summarise(model, tokens[:, 1:], refresh) for refresh in range(0, len(video), stride)]
    tokens = tokens[context:]
    for index, block in enumerate(model.short_term):
        tokens = run_block(block, tokens, "short term")
        if index == model.fusion_after:
            frames = enumerate(tokens, start=context)
            tokens = torch.stack([fuse(model.fusion, frame, summaries[t // stride]) for t, frame in frames])
    return model.norm(tokens[:, 0])
