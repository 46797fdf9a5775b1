from vllm.v1.engine import EngineCoreOutput, FinishReason

from ocrserve_vllm.decode.gathering import Gatherer


def released(gatherer, *outputs):
    return [(each.request_id, each.new_token_ids) for each in gatherer.release(list(outputs))]


def test_tokens_wait_until_there_are_enough_or_the_request_ends():
    gatherer = Gatherer(4)
    assert released(gatherer, EngineCoreOutput("a", [1, 2]), EngineCoreOutput("b", [7])) == []
    ended = EngineCoreOutput("b", [8], finish_reason=FinishReason.STOP)
    assert released(gatherer, EngineCoreOutput("a", [3, 4, 5]), ended) == [
        ("a", [1, 2, 3, 4, 5]),
        ("b", [7, 8]),
    ]


def test_tokens_with_probabilities_never_wait():
    assert released(Gatherer(4), EngineCoreOutput("a", [1], new_logprobs=object())) == [("a", [1])]


def test_an_aborted_request_leaves_nothing_behind():
    gatherer = Gatherer(2)
    gatherer.release([EngineCoreOutput("a", [1])])
    gatherer.forget({"a"})
    assert released(gatherer, EngineCoreOutput("a", [2, 3])) == [("a", [2, 3])]
