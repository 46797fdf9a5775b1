from itertools import groupby

from ocrserve_vllm.drafts.pause import FIRST_EVIDENCE, LONGEST_PAUSE, Pause

RIGHT, WRONG = 3.5, 1.0


def drafted_steps(pause, yields, requests=1):
    drafted = []
    for tokens in yields:
        drafted.append(not pause.holds_this_step())
        if drafted[-1]:
            pause.restart()
            for _ in range(requests):
                pause.note(tokens)
        pause.decide()
    return drafted


def test_one_bad_step_of_a_lone_page_pauses_nothing():
    assert all(drafted_steps(Pause(), [WRONG, RIGHT, RIGHT, RIGHT] * FIRST_EVIDENCE))


def test_a_whole_batch_of_wrong_drafts_pauses_at_once():
    assert drafted_steps(Pause(), [WRONG] * 2, requests=FIRST_EVIDENCE) == [True, False]


def test_wrong_drafts_pause_ever_longer_up_to_a_limit():
    steps = drafted_steps(Pause(), [WRONG] * 200)
    pauses = [len(list(run)) for drafted, run in groupby(steps) if not drafted]
    assert pauses[:7] == [1, 3, 7, 15, 31, LONGEST_PAUSE, LONGEST_PAUSE]


def test_drafts_resume_once_they_pay_again():
    pause = Pause()
    drafted_steps(pause, [WRONG] * 200)
    assert all(drafted_steps(pause, [RIGHT] * 100)[LONGEST_PAUSE:])
