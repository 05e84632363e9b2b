"""The file formats of `export`."""

import csv

import pytest
from translate.storage import tmx

from builder import export
from testbed.releases import (
    create_pair,
    read_config_rows,
    run_datasets_script,
)
from tests.support import run_cli
from tests.support.exports import export_rows, get_column, read_lines, write_release

SPECIAL_TEXTS = {
    "а\tб\nв\r\nг\u2028ғ\u2029д\x85ҙ\x0bж\x1cз\x00и": "а б в г ғ д ҙ ж з и",
    '"Ябылмаған <seg> & ]]> {0} \\n': '"Ябылмаған <seg> & ]]> {0} \\n',
    "=1+1": "=1+1",
    "null": "null",
}


@pytest.fixture(scope="module")
def special_character_release(tmp_path_factory):
    return write_release(
        tmp_path_factory.mktemp("awkward"), [create_pair("<А&Б>", text, text) for text in SPECIAL_TEXTS]
    )


def test_moses_replaces_line_breaking_characters(special_character_release, tmp_path):
    run_cli("export", special_character_release, "--format", "moses", "--out", tmp_path)
    assert (
        read_lines(tmp_path / "corpus.ba")
        == read_lines(tmp_path / "corpus.ru")
        == list(SPECIAL_TEXTS.values())
    )


def test_tsv_is_independent_of_quoting_and_escapes_formulas(special_character_release, tmp_path):
    export(special_character_release, out=tmp_path, format="tsv")
    cells = [line.split("\t") for line in read_lines(tmp_path / "corpus.tsv")]
    assert cells == list(csv.reader(read_lines(tmp_path / "corpus.tsv"), delimiter="\t"))
    assert [[cell.strip() for cell in row] for row in cells] == [
        [text, text] for text in SPECIAL_TEXTS.values()
    ]
    assert cells[2] == [" =1+1", " =1+1"]


def test_tmx_parses_with_translate_toolkit(special_character_release, tmp_path):
    export(special_character_release, out=tmp_path, format="tmx")
    translation_memory = tmx.tmxfile.parsefile(str(tmp_path / "corpus.tmx"))
    assert [(unit.gettarget("ba"), unit.gettarget("ru")) for unit in translation_memory.units] == [
        (text, text) for text in SPECIAL_TEXTS.values()
    ]
    assert translation_memory.document.getroot().get("version") == "1.4"


def test_json_lines_keep_the_text_unchanged(special_character_release, tmp_path):
    assert export_rows(special_character_release, tmp_path) == read_config_rows(
        special_character_release, "cleaned"
    )


def test_attribution_lists_licence_and_revisions(special_character_release, tmp_path):
    export_rows(special_character_release, tmp_path)
    attribution = read_lines(tmp_path / "ATTRIBUTION.txt")
    assert "Licence: CC BY-SA 4.0, https://creativecommons.org/licenses/by-sa/4.0/" in attribution
    assert "https://ba.wikipedia.org/w/index.php?oldid=1000 <А&Б>" in attribution


def test_chat_applies_direction_and_prompt_and_preserves_braces(tmp_path):
    release = write_release(tmp_path / "release", [create_pair("А", "Һыу {text}", "Вода {source_language}")])

    def export_turns(**options):
        return [
            get_column(row["messages"], "content")
            for row in export_rows(release, tmp_path, format="chat", **options)
        ]

    assert export_turns() == [
        ["Translate from Bashkir into Russian.\n\nҺыу {text}", "Вода {source_language}"],
        ["Translate from Russian into Bashkir.\n\nВода {source_language}", "Һыу {text}"],
    ]
    assert export_turns(direction="ru-ba", prompt="Переведи:") == [
        ["Переведи:\n\nВода {source_language}", "Һыу {text}"]
    ]
    assert (
        export_turns(direction="ba-ru", prompt="{text} = ({target_language})")[0][0]
        == "Һыу {text} = (Russian)"
    )


TRAINING_SCRIPT = """
import torch, transformers as hf
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

pairs = load_dataset("json", data_files="translation/train.jsonl", split="train")
chats = load_dataset("json", data_files="chat/train.jsonl", split="train")
words = Tokenizer(models.BPE())
words.pre_tokenizer = pre_tokenizers.Whitespace()
texts = [turn["content"] for turns in chats["messages"] for turn in turns]
trainer = trainers.BpeTrainer(vocab_size=200, special_tokens=["<pad>"], show_progress=False)
words.train_from_iterator(texts, trainer)
tokenizer = hf.PreTrainedTokenizerFast(tokenizer_object=words, pad_token="<pad>")
tokenizer.chat_template = "{% for turn in messages %}{{ turn.role }} {{ turn.content }} {% endfor %}"
options = {"padding": True, "return_tensors": "pt"}

def compute_losses(model, batch):
    before = model.eval()(**batch).loss
    before.backward()
    torch.optim.SGD(model.parameters(), lr=0.01).step()
    return [before.item(), model(**batch).loss.item()]

torch.manual_seed(0)
sides = [[row[code] for row in pairs[:4]["translation"]] for code in ("ba", "ru")]
sizes = {"encoder_layers": 1, "decoder_layers": 1, "encoder_ffn_dim": 16, "decoder_ffn_dim": 16}
nllb = hf.M2M100ForConditionalGeneration(hf.M2M100Config(vocab_size=200, d_model=32, pad_token_id=0, **sizes))
batch = tokenizer(sides[0], text_target=sides[1], return_token_type_ids=False, **options)
result = [compute_losses(nllb, batch)]
batch = tokenizer.apply_chat_template(chats[:4]["messages"], return_dict=True, **options)
gpt = hf.GPT2LMHeadModel(hf.GPT2Config(vocab_size=200, n_embd=16, n_layer=1, n_head=1))
result.append(compute_losses(gpt, {**batch, "labels": batch["input_ids"]}))
"""


def test_translation_and_chat_load_with_datasets_and_train_a_model(release, tmp_path):
    for name in ("translation", "chat"):
        first = export_rows(release, tmp_path / name, format=name, split=True)[0][0]
    assert get_column(first["messages"], "role") == ["user", "assistant"]
    assert [after < before for before, after in run_datasets_script(TRAINING_SCRIPT, tmp_path)] == [
        True,
        True,
    ]
