"""LASER files with random weights, in Meta's formats and under Meta's names."""

import io
import itertools
import string
from argparse import Namespace
from collections import Counter

import sentencepiece
import torch

BASHKIR_ENCODER = "laser3-bak_Cyrl.v1"
RUSSIAN_ENCODER = "laser2"
# Model-written.
SENTENCES = [
    "Өфө — Башҡортостандың баш ҡалаһы, унда 1 100 000 кеше йәшәй.",
    "Уфа — столица Башкортостана, в ней живёт 1 100 000 человек.",
    "Ағиҙел йылғаһы Кама йылғаһына ҡоя.",
    "Река Белая впадает в Каму (длина 1430 км).",
    "Салауат Юлаев 1754 йылда тыуған.",
    "«Съешь ещё этих мягких французских булок», — сказал он и выпил чаю!",
    "Көҙ көнө урманда бәшмәк күп була, үҫә һәм өлгөрә.",
    "The quick brown fox jumps over 2 lazy dogs; 69% of them sleep.",
]
CYRILLIC_LETTERS = "абвгдеёжзийклмнопрстуфхцчшщъыьэюяәөүғҡңҙҫһ"
ALPHABET = CYRILLIC_LETTERS + string.ascii_lowercase + string.digits + '.,-"()'
SPECIAL_TOKENS = ["<s>", "<pad>", "</s>", "<unk>"]
SMALL_LASER3 = {
    "encoder_embed_dim": 64,
    "encoder_ffn_embed_dim": 96,
    "encoder_layers": 2,
    "encoder_attention_heads": 4,
    "encoder_normalize_before": False,
    "encoder_learned_pos": False,
    "activation_fn": "relu",
    "no_scale_embedding": False,
    "layernorm_embedding": False,
    "no_token_positional_embeddings": False,
    "max_source_positions": 1024,
    "prepend_bos": True,
    "left_pad_source": False,
    "sentemb_criterion": "cls",
}
# Overrides that give the sizes of Meta's published configurations.
FULL_LASER2 = {"embed_dim": 320, "hidden_size": 512, "num_layers": 5}
FULL_LASER3 = {"encoder_embed_dim": 1024, "encoder_ffn_embed_dim": 2048, "encoder_layers": 12}


def write_laser_dir(directory, *, aligned=True):
    """Write small encoders for Bashkir and Russian, and return `directory`.

    If `aligned`, both max-pool the same random embeddings of letter and digit bigrams, so sentences that
    share names and numbers have similar vectors. Otherwise the two vector spaces are unrelated.
    """
    directory.mkdir(parents=True, exist_ok=True)
    if aligned:
        _write_aligned_encoders(directory)
        return directory
    russian_subwords = write_vocabulary(directory, RUSSIAN_ENCODER, size=150)
    torch.save(make_laser2_checkpoint(russian_subwords), directory / f"{RUSSIAN_ENCODER}.pt")
    bashkir_subwords = write_vocabulary(directory, BASHKIR_ENCODER, size=170)
    torch.save(make_laser3_checkpoint(bashkir_subwords), directory / f"{BASHKIR_ENCODER}.pt")
    return directory


def write_vocabulary(directory, name, texts=SENTENCES, size=150, **trainer_options):
    """Write NAME.spm and NAME.cvocab. Return the subwords by token id, which is not SentencePiece's id."""
    texts = [text.lower() for text in texts]
    serialized_model = io.BytesIO()
    default_options = {"model_type": "bpe", "character_coverage": 1, "minloglevel": 2, "num_threads": 1}
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(texts),
        model_writer=serialized_model,
        vocab_size=size,
        **default_options | trainer_options,
    )
    processor = sentencepiece.SentencePieceProcessor(model_proto=serialized_model.getvalue())
    # SentencePiece's first three ids are its special tokens.
    counts = Counter({processor.id_to_piece(subword_id): 0 for subword_id in range(3, len(processor))})
    counts.update(itertools.chain(*processor.encode(texts, out_type=str)))
    (directory / f"{name}.spm").write_bytes(serialized_model.getvalue())
    lines = "".join(f"{subword} {count}\n" for subword, count in counts.most_common())
    (directory / f"{name}.cvocab").write_bytes(lines.encode())
    return SPECIAL_TOKENS + [subword for subword, _ in counts.most_common()]


def make_laser2_checkpoint(subwords, **overrides):
    torch.manual_seed(2)
    params = {
        "num_embeddings": len(subwords),
        "padding_idx": 1,
        "embed_dim": 24,
        "hidden_size": 32,
        "num_layers": 2,
        "bidirectional": True,
        "left_pad": True,
        "padding_value": 0.0,
    }
    params |= overrides
    lstm = torch.nn.LSTM(
        params["embed_dim"],
        params["hidden_size"],
        params["num_layers"],
        bidirectional=params["bidirectional"],
    )
    # With torch's default initialisation a deep LSTM gives every sentence nearly the same vector.
    weights = {f"lstm.{name}": 3 * weight for name, weight in lstm.state_dict().items()}
    weights["embed_tokens.weight"] = torch.randn(len(subwords), params["embed_dim"])
    dictionary = {subword: token_id for token_id, subword in enumerate(subwords)}
    return {"params": params, "model": weights, "dictionary": dictionary}


def make_laser3_checkpoint(subwords, *, final_norm=False, decoder=False, **overrides):
    torch.manual_seed(3)
    config = Namespace(**SMALL_LASER3 | overrides)
    dimension = config.encoder_embed_dim
    final_norm = final_norm or config.encoder_normalize_before
    # A model with a final layer norm has one extra token, <mask>.
    token_count = len(subwords) + 1 if final_norm else len(subwords)
    weights = {"version": torch.tensor([3.0])}
    weights["embed_tokens.weight"] = torch.randn(token_count, dimension) / dimension**0.5
    if config.encoder_learned_pos:
        weights["embed_positions.weight"] = torch.randn(config.max_source_positions + 2, dimension)
    elif not config.no_token_positional_embeddings:
        weights["embed_positions._float_tensor"] = torch.zeros(1)
    for layer_index in range(config.encoder_layers):
        layer = f"layers.{layer_index}"
        for name in ("q_proj", "k_proj", "v_proj", "out_proj"):
            weights |= make_random_linear(f"{layer}.self_attn.{name}", dimension, dimension)
        weights |= make_random_linear(f"{layer}.fc1", dimension, config.encoder_ffn_embed_dim)
        weights |= make_random_linear(f"{layer}.fc2", config.encoder_ffn_embed_dim, dimension)
        weights |= make_random_norm(f"{layer}.self_attn_layer_norm", dimension)
        weights |= make_random_norm(f"{layer}.final_layer_norm", dimension)
    if final_norm:
        weights |= make_random_norm("layer_norm", dimension)
    if config.layernorm_embedding:
        weights |= make_random_norm("layernorm_embedding", dimension)
    if decoder:
        weights = {f"encoder.{name}": weight for name, weight in weights.items()}
        weights["decoder.version"] = torch.tensor([3.0])
        weights |= make_random_linear("decoder.layers.0.fc1", 4, 4)
    return {"cfg": {"model": config}, "model": weights}


def make_random_linear(name, input_size, output_size):
    return {
        f"{name}.weight": torch.randn(output_size, input_size) / input_size**0.5,
        f"{name}.bias": torch.randn(output_size) / 10,
    }


def make_random_norm(name, dimension):
    return {f"{name}.weight": 1 + torch.randn(dimension) / 10, f"{name}.bias": torch.randn(dimension) / 10}


def _write_aligned_encoders(directory, dimension=512):
    bigrams = [
        first + second
        for characters in (CYRILLIC_LETTERS, string.digits)
        for first, second in itertools.product(characters, repeat=2)
    ]
    options = {"model_type": "char", "user_defined_symbols": bigrams, "hard_vocab_limit": False}
    for name in (RUSSIAN_ENCODER, BASHKIR_ENCODER):
        subwords = write_vocabulary(directory, name, [" ".join(ALPHABET)], 3000, **options)
    # A bigram's embedding is a random one-hot vector. Single letters, which every sentence has, get zero.
    active_dimensions = torch.randint(dimension, (len(subwords),), generator=torch.Generator().manual_seed(0))
    is_bigram = torch.tensor([len(subword) == 2 for subword in subwords])
    embeddings = torch.eye(dimension)[active_dimensions] * is_bigram[:, None]
    torch.save(_make_pass_through_lstm(subwords, embeddings), directory / f"{RUSSIAN_ENCODER}.pt")
    torch.save(_make_pass_through_transformer(subwords, embeddings), directory / f"{BASHKIR_ENCODER}.pt")


def _make_pass_through_lstm(subwords, embeddings):
    """With input and output gates of 1 and a forget gate of 0, each state depends only on its own token."""
    dimension = embeddings.shape[1]
    checkpoint = make_laser2_checkpoint(
        subwords, embed_dim=dimension, hidden_size=dimension, num_layers=1, bidirectional=False
    )
    weights = checkpoint["model"]
    for weight in weights.values():
        weight.zero_()
    weights["embed_tokens.weight"] = embeddings
    # The gates are stored in the order input, forget, cell, output.
    weights["lstm.weight_ih_l0"][2 * dimension : 3 * dimension] = torch.eye(dimension)
    weights["lstm.bias_ih_l0"] = torch.tensor([20.0, -20, 0, 20]).repeat_interleave(dimension)
    return checkpoint


def _make_pass_through_transformer(subwords, embeddings):
    """A pre-norm block with zero weights is the identity."""
    checkpoint = make_laser3_checkpoint(
        subwords,
        encoder_embed_dim=embeddings.shape[1],
        encoder_layers=1,
        encoder_normalize_before=True,
        no_token_positional_embeddings=True,
        sentemb_criterion="max",
    )
    weights = checkpoint["model"]
    for weight in weights.values():
        weight.zero_()
    weights["embed_tokens.weight"][:-1] = embeddings
    weights["layer_norm.weight"] += 1
    return checkpoint
