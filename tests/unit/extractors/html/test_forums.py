"""Forum threads: every post is retained, under a heading with its author, date and votes."""

import pytest

from tests.support.html_builders import PARAGRAPHS, SENTENCE, THREAD_URL, URL, extract_markdown


def test_thread_keeps_replies_with_authors():
    def build_post(number, name, body):
        byline = (
            f"<div class=author><a href=/u>{name}</a><p>Member since 2009, with 512 posts</p></div>"
        )
        return f"<div class=comment id=c{number}>{byline}{body}</div>"

    question = SENTENCE * 20
    html = build_post(1, "ann", f"<p>{question}</p>") + build_post(
        2, "bo", f"<blockquote>{question}</blockquote><p>Yes.</p>"
    )
    assert extract_markdown(html, THREAD_URL).split("\n\n") == [
        "## ann",
        question.strip(),
        "## bo",
        "> The tide carries fine sand along the…",
        "Yes.",
    ]


def test_topic_author_reply_is_not_a_byline():
    reply = "<div class='reply odd user-7 topic-author'><p>Thanks, that solved it for me.</p></div>"
    assert "that solved it" in extract_markdown(
        f"<div class=reply>{PARAGRAPHS}</div>{reply}", THREAD_URL
    )


def build_post_with_classes(number, name, votes, body, is_accepted=False):
    classes = "answer accepted-answer" if is_accepted else "answer"
    return (
        f"<div class='{classes}' id=answer-{number}>"
        f"<div class=vote-count>{votes}</div><div class=body>{body}</div>"
        f"<div><a href=/users/{number}>{name}</a> <time datetime=2024-03-0{number}T10:00:00Z>"
        "long ago</time></div></div>"
    )


def build_post_with_schema(number, name, votes, body, is_accepted=False):
    return (
        f"<div itemprop={'accepted' if is_accepted else 'suggested'}Answer itemscope "
        f"itemtype=https://schema.org/Answer><span itemprop=upvoteCount>{votes}</span>"
        f"<div itemprop=text>{body}</div><span itemprop=author><span itemprop=name>{name}</span>"
        f"</span><meta itemprop=dateCreated content=2024-03-0{number}></div>"
    )


@pytest.mark.parametrize(
    ("build_post", "url"),
    [
        (build_post_with_classes, THREAD_URL),
        (build_post_with_classes, URL),
        (build_post_with_schema, THREAD_URL),
    ],
)
def test_post_heading_lists_metadata(build_post, url):
    html = (
        build_post(1, "ann", 12, f"<p>{SENTENCE}</p>", is_accepted=True)
        + build_post(2, "bo", 1, "<p>Dredge it.</p><pre>dredge -f</pre>")
        + build_post(3, "cy", -2, "<p>Wait for the flood.</p>")
    )
    assert extract_markdown(f"<main>{html}</main>", url).split("\n\n") == [
        "## ann · 2024-03-01 · 12 votes · accepted",
        SENTENCE.strip(),
        "## bo · 2024-03-02 · 1 vote",
        "Dredge it.",
        "```\ndredge -f\n```",
        "## cy · 2024-03-03 · -2 votes",
        "Wait for the flood.",
    ]


@pytest.mark.parametrize("build_post", [build_post_with_classes, build_post_with_schema])
def test_short_question_precedes_long_answers(build_post):
    question = "<h1>Silting</h1><div class=question><p>Why does my berth silt up?</p></div>"
    answers = build_post(1, "ann", 3, PARAGRAPHS) + build_post(2, "bo", 2, PARAGRAPHS)
    text = extract_markdown(f"<main>{question}<div id=answers>{answers}</div></main>", THREAD_URL)
    assert text.startswith("# Silting\n\nWhy does my berth silt up?\n\n## ann")


def test_date_in_body_is_not_the_post_date():
    body = "<p>It broke on <time datetime=2020-01-01>New Year's Day</time>.</p>"
    text = extract_markdown(
        build_post_with_classes(1, "ann", 3, PARAGRAPHS)
        + build_post_with_classes(2, "bo", 2, body),
        THREAD_URL,
    )
    assert text.endswith("## bo · 2024-03-02 · 2 votes\n\nIt broke on New Year's Day.")


def test_comment_has_separate_author():
    comment = (
        "<ul><li class=comment id=comment-7><p>This fails at neap tide.</p>"
        "<a href=/users/7>cy</a> <time datetime=2024-04-01>April</time></ul>"
    )
    html = build_post_with_classes(1, "ann", 3, PARAGRAPHS + comment) + build_post_with_classes(
        2, "bo", 2, "<p>Dredge it.</p>"
    )
    text = extract_markdown(html, THREAD_URL)
    assert text.startswith("## ann · 2024-03-01 · 3 votes\n")
    assert "cy · 2024-04-01:\n\n  This fails at neap tide." in text


def test_url_only_reply_is_retained():
    url = "https://example.net/fix"
    replies = (PARAGRAPHS, f"<a href={url}>{url}</a>", "<p>Thanks, that solved it.</p>")
    html = "".join(
        f"<div class=post id=p{n}><a href=/u/{n}>user{n}</a><div class=body>{body}</div></div>"
        for n, body in enumerate(replies)
    )
    assert f"## user1\n\n{url}" in extract_markdown(html, THREAD_URL)


def test_headings_in_post_are_demoted():
    html = (
        build_post_with_classes(1, "ann", 0, f"<h1>Silt</h1>{PARAGRAPHS}<h2>Tried</h2>{PARAGRAPHS}")
        + build_post_with_classes(
            2, "bo", 0, f"<h1>Dredge</h1>{PARAGRAPHS}<h2>How</h2><p>Slowly.</p>"
        )
        + build_post_with_classes(3, "cy", 0, "<h4>Wait</h4><p>The flood will come.</p>")
    )
    lines = extract_markdown(f"<main>{html}</main>", THREAD_URL).split("\n")
    headings = ", ".join(line.partition(" ·")[0] for line in lines if line.startswith("#"))
    assert headings == "## ann, # Silt, ### Tried, ## bo, ### Dredge, #### How, ## cy, #### Wait"
