import json
import platform
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from knowledge_pipeline.document import Passage, Window
from knowledge_pipeline.embedding.dense import dense_encoder, passage_key, profile_key
from knowledge_pipeline.embedding.graphs.conversion import has_vnni
from knowledge_pipeline.embedding.hardware import Hardware
from knowledge_pipeline.embedding.local import LocalEncoder
from knowledge_pipeline.embedding.models import model_folder
from knowledge_pipeline.errors import ErrorCode, IngestError
from knowledge_pipeline.settings import DEFAULT_MODEL, EmbeddingProfile, Settings

SMALL_MODEL = "sentence-transformers/all-MiniLM-L6-v2"
TEXTS = [
    "员工每年享有二十五天带薪年假。",
    " ".join(f"Titanium grade {number} resists sea water." for number in range(22)),  # longer than local attention sees
    "The canteen opens at noon.\n",
    "",
]


def encoder_for(**profile):
    return dense_encoder(EmbeddingProfile(**profile), Settings(precision="float32"))


def reference(model):
    from sentence_transformers import SentenceTransformer

    return SentenceTransformer(str(model_folder(model)), device="cpu", model_kwargs={"dtype": "float32"})


def assert_alike(ours, theirs):
    cosines = (ours * theirs).sum(axis=1) / np.linalg.norm(theirs, axis=1)
    assert cosines == pytest.approx(1, abs=1e-5)


def variant(folder, files, without=()):
    """The small model with some of its JSON files replaced."""
    source = model_folder(SMALL_MODEL)
    for file in filter(lambda file: file.is_file() and file.name not in without, source.rglob("*")):
        copy = folder / file.relative_to(source)
        copy.parent.mkdir(exist_ok=True)
        if (name := file.relative_to(source).as_posix()) in files:
            copy.write_text(json.dumps(files[name]))
        else:
            copy.symlink_to(file.resolve())
    return str(folder)


@pytest.mark.parametrize("model", [DEFAULT_MODEL, SMALL_MODEL])
def test_vectors_are_those_of_sentence_transformers(model):
    encoder, theirs = encoder_for(model=model), reference(model)
    encoder.warm_up()
    vectors = encoder.encode([*map(Passage, TEXTS)])
    assert vectors.dtype == np.float32
    assert_alike(vectors, theirs.encode(TEXTS, batch_size=1))

    window = "Paris is large. It has a river."
    tokens = theirs.encode(window, output_value="token_embeddings").numpy()
    passages = [Passage("It has a river.", Window(window, 16, 31)), Passage("Paris is large.", Window(window, 0, 15))]
    assert_alike(encoder.encode(passages), np.stack([tokens[5:-1].mean(axis=0), tokens[1:5].mean(axis=0)]))


@pytest.mark.parametrize("model", [DEFAULT_MODEL, SMALL_MODEL])
def test_a_converted_model_runs_in_silence_without_torch(model):
    dense_encoder(EmbeddingProfile(model=model), Settings(device="cpu")).encode_queries(["leave"])
    script = f"""
import sys
from knowledge_pipeline.embedding.dense import dense_encoder
from knowledge_pipeline.settings import EmbeddingProfile, Settings
vectors = dense_encoder(EmbeddingProfile(model="{model}"), Settings()).encode_queries(["leave"] * 100)
print(vectors.shape, sorted({{"torch", "transformers"}} & sys.modules.keys()))
"""
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert (result.stdout, result.stderr) == ("(100, 384) []\n", "")


@pytest.mark.skipif(platform.machine() != "x86_64", reason="8 bits need an x86 processor")
@pytest.mark.parametrize("model", [DEFAULT_MODEL, SMALL_MODEL])
def test_8_bits_keep_each_vector_whatever_is_encoded_beside_it(model):
    texts = [*TEXTS, "| Port | 吞吐量 |\n|---|---|\n| Kobe | 1,204.5 |", "x = f(y);" * 9, "1 2 3 4 5 " * 50, "-" * 200]
    passages = [*map(Passage, texts)]
    encoder = dense_encoder(EmbeddingProfile(model=model), Settings(device="cpu", precision="int8"))
    vectors = encoder.encode(passages)
    cosines = (vectors * encoder_for(model=model).encode(passages)).sum(axis=1)
    assert cosines.min() > 0.995
    # Without VNNI the weights have 7 bits. That is too few for the small model, so it stays in floats.
    assert (cosines.min() < 0.9999) == (model == DEFAULT_MODEL or has_vnni())
    assert vectors[0] @ encoder.encode(passages[:1])[0] > 0.999


def test_a_model_whose_graph_differs_runs_in_sentence_transformers_and_is_tried_once(tmp_path, capsys, monkeypatch):
    """Sentence-transformers restores this tokenizer's marks of a text's start and end, which its file lacks."""
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "graphs"))
    tokenizer = json.loads((model_folder(SMALL_MODEL) / "tokenizer.json").read_text()) | {"post_processor": None}
    (tmp_path / "model").mkdir()
    profile = EmbeddingProfile(model=variant(tmp_path / "model", {"tokenizer.json": tokenizer}))
    expected = reference(profile.model).encode(TEXTS)
    for is_first in (True, False):
        assert_alike(LocalEncoder(profile, Hardware("cpu", "float32")).encode_queries(TEXTS), expected)
        assert ("will run in sentence-transformers" in capsys.readouterr().err) is is_first


def test_a_model_runs_in_sentence_transformers_if_no_graph_can_be_stored(tmp_path, capsys, monkeypatch):
    window = "Paris is large. It has a river."
    passages = [*map(Passage, TEXTS), Passage("It has a river.", Window(window, 16, 31))]
    expected = encoder_for(model=SMALL_MODEL).encode(passages)
    (tmp_path / "file").touch()
    monkeypatch.setattr("huggingface_hub.constants.HF_ASSETS_CACHE", str(tmp_path / "file"))
    encoder = LocalEncoder(EmbeddingProfile(model=SMALL_MODEL), Hardware("cpu", "float32"))
    assert_alike(encoder.encode(passages), expected)
    assert "set HF_ASSETS_CACHE" in capsys.readouterr().err


@pytest.mark.parametrize("late", [False, True])
def test_a_question_finds_its_answer_in_the_other_language(late):
    texts = [TEXTS[0], TEXTS[2]]
    passages = [Passage(text, Window(text, 0, len(text)) if late else None) for text in texts]
    queries = encoder_for().encode_queries(["食堂几点开门？", "How much annual leave do staff get?"], late=late)
    assert (queries @ encoder_for().encode(passages).T).argmax(axis=1).tolist() == [1, 0]


def test_a_window_is_read_once_for_all_its_passages_and_order_is_kept():
    encoder, window = encoder_for(), "第一句。第二句。"
    passages = [Passage("第二句。", Window(window, 4, 8)), Passage("plain"), Passage("第一句。", Window(window, 0, 4))]
    before = encoder.tokens_encoded
    vectors = encoder.encode(passages)
    assert encoder.tokens_encoded - before == sum(encoder.count_tokens([window, "plain"])) + 4
    assert_alike(vectors, np.concatenate([encoder.encode([passage]) for passage in passages]))


def test_threads_share_one_encoder_and_get_their_own_vectors():
    texts = [f"question {number}" for number in range(4)]
    with ThreadPoolExecutor(4) as pool:
        assert len(set(pool.map(lambda _: encoder_for(), texts))) == 1
        vectors = np.concatenate(list(pool.map(lambda text: encoder_for().encode_queries([text]), texts)))
    assert_alike(vectors, encoder_for().encode_queries(texts))


def test_the_models_prompts_apply_unless_the_profile_has_its_own(tmp_path):
    prompts = {"prompts": {"query": "query: ", "passage": "passage: "}}
    model = variant(tmp_path, {"config_sentence_transformers.json": prompts})
    plain, declared = encoder_for(model=SMALL_MODEL), encoder_for(model=model)
    assert_alike(declared.encode([Passage("leave")]), plain.encode([Passage("passage: leave")]))
    assert_alike(declared.encode_queries(["leave"]), plain.encode([Passage("query: leave")]))
    assert_alike(encoder_for(model=model, query_prompt="").encode_queries(["leave"]), plain.encode([Passage("leave")]))
    assert_alike(
        declared.encode([Passage("days", Window("leave days", 6, 10))]),
        plain.encode([Passage("days", Window("passage: leave days", 15, 19))]),
    )
    assert (plain.max_tokens, declared.max_tokens) == (254, 252)


def test_a_very_long_context_is_capped():
    assert encoder_for().max_tokens == 2_046


def test_a_profile_can_shorten_the_context_and_the_vector():
    short = encoder_for(model=SMALL_MODEL, max_tokens=5, dimensions=100).encode([Passage("one two three four five")])
    assert_alike(short, encoder_for(model=SMALL_MODEL).encode([Passage("one two three")])[:, :100])


def test_more_dimensions_than_the_model_has_are_refused():
    with pytest.raises(IngestError, match="384 dimensions, not 512") as caught:
        encoder_for(model=SMALL_MODEL, dimensions=512).encode_queries(["leave"])
    assert not caught.value.retryable


def test_a_model_without_a_fast_tokenizer_file_counts_the_same(tmp_path):
    model = variant(tmp_path, {}, without=["tokenizer.json"])
    assert encoder_for(model=model).count_tokens(TEXTS) == encoder_for(model=SMALL_MODEL).count_tokens(TEXTS)


def test_a_model_that_pools_its_last_token_cannot_pool_by_span(tmp_path):
    encoder = encoder_for(model=variant(tmp_path, {"1_Pooling/config.json": {"pooling_mode": "lasttoken"}}))
    assert not encoder.supports_late
    with pytest.raises(IngestError, match="cannot pool by span"):
        encoder.encode([Passage("b", Window("a b", 2, 3))])


def test_damaged_weights_are_explained(tmp_path):
    with pytest.raises(IngestError, match="cannot be loaded") as caught:
        encoder_for(model=variant(tmp_path, {"model.safetensors": "cut short"})).encode_queries(["leave"])
    assert (caught.value.code, caught.value.retryable) == (ErrorCode.MODEL_UNAVAILABLE, False)


def test_a_profiles_key_changes_only_with_what_decides_a_passages_vector():
    deciding = [{}, {"model": "m"}, {"document_prompt": ""}, {"max_tokens": 9}, {"dimensions": 9}, {"base_url": "u"}]
    assert len({profile_key(EmbeddingProfile(**changes)) for changes in deciding}) == len(deciding)
    moved = EmbeddingProfile(base_url="u/", query_prompt="q: ", api_key_env="KEY")
    assert profile_key(moved) == profile_key(EmbeddingProfile(base_url="u"))


def test_a_passages_key_covers_its_text_window_and_span():
    windows = [None, Window("a a", 0, 1), Window("a a", 2, 3), Window("a b", 0, 1)]
    keys = {passage_key(Passage(text, window)) for text in ("a", "a ") for window in windows}
    assert [len(key) for key in keys] == [16] * 8
