"""Fake of Baidu's result page, which requires a session cookie."""


def handle_request(request, hits):
    if request.path == "/":
        return 200, "", {"Set-Cookie": "BAIDUID=1; Path=/"}
    if "BAIDUID" not in request.headers.get("Cookie", "") or request.headers["Accept"] == "*/*":
        return 302, "", {"Location": "https://wappass.baidu.com/static/captcha/tuxing.html"}
    rows = (
        f'<div class="result c-container" mu="{hit.url}"><h3><a>{hit.title}</a></h3>'
        f'<span class="summary-text_1">{hit.text}</span></div>'
        for hit in hits
    )
    return (
        f'<div id="content_left">{"".join(rows)}</div>'
        if hits
        else '<div class="content_none"><div class="nors">'
    )
