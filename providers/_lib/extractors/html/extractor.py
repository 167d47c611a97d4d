"""Extract an HTML page's main content as Markdown, together with its metadata."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial

from ...models.errors import PageFailed
from ...models.provider_types import Page
from . import boilerplate_skip, interstitials, metadata
from .block_stats import HAS_H1, BlockAnalyzer, BlockStats
from .forums import ForumThread
from .main_content import MIN_ARTICLE_BYTES, MIN_CONTENT_BYTES, select_main_content
from .markdown_writer import strip_control_markers, to_markdown
from .parser import MAX_TAGS, Document, Node, parse
from .rendered_math import convert_rendered_math
from .text_styles import apply_text_styles
from .visibility import Visibility, insert_streamed_fragments, is_pending_content, is_wechat_article

MAX_REFRESH_PAGE_LENGTH = 1_000  # with more Markdown, a refresh directive is ignored
MAX_SCRIPT_REDIRECT_HTML_LENGTH = 10_000  # larger pages assign `location` for other reasons
MIN_MARKDOWN_LENGTH = 200  # with less, the unfiltered page is checked too


class ClientRedirect(PageFailed):
    """The page only redirects to `target`, with a refresh directive or a script."""

    def __init__(self, target: str) -> None:
        super().__init__("the page only redirects")
        self.target = target


def read_html(
    html: str, url: str, refresh: str = "", reload_html: Callable[[], str] | None = None
) -> Page:
    """Extract the page that was served at `url` with the Refresh header `refresh`.

    Raise `ClientRedirect` or `InterstitialError` if the page is not the content. `reload_html`
    returns the HTML again for `Page.load_full_page`, so that the page need not retain it.
    """
    document = _parse_page(html, keep_menus=False)
    try:
        return _extract_page(document, html, url, refresh, reload_html or (lambda: html))
    finally:
        document.release()


def _parse_page(html: str, keep_menus: bool) -> Document:
    html = strip_control_markers(html)
    return parse(
        html,
        boilerplate_skip.SKIPPABLE_TAGS,
        boilerplate_skip.BoilerplateSkipper(html, keep_menus).find_resume_offset,
        boilerplate_skip.is_data_script,
    )


def _extract_page(
    document: Document, html: str, url: str, refresh: str, reload_html: Callable[[], str]
) -> Page:
    metadata_nodes = document.find_by_tags(*metadata.METADATA_TAGS)
    title = metadata.get_title(metadata_nodes)
    base_url = metadata.get_base_url(metadata_nodes, url)
    published = metadata.get_declared_date(metadata_nodes, html)
    if not published:
        published = metadata.get_headline_date(metadata_nodes)
    refresh = refresh or metadata.get_meta_refresh(metadata_nodes)
    link_nodes = document.find_by_tags("link", "a")
    pagination = " · ".join(metadata.iter_pagination_links(link_nodes, base_url, url))
    schemas = metadata.get_schema_markup(document.find_by_tags(*metadata.SCHEMA_TAGS))
    root_block = _measure_visible_blocks(document, html)
    thread = ForumThread(root_block, url, schemas)
    has_comments = select_main_content(root_block, thread.is_thread)
    thread.write_headings(root_block)
    apply_text_styles(document, html)
    markdown, anchors = to_markdown(document, base_url)
    if len(markdown) <= MAX_REFRESH_PAGE_LENGTH and (
        target := metadata.get_refresh_target(refresh, base_url, url)
    ):
        raise ClientRedirect(target)
    page = Page(title, markdown, url, _describe_truncation(document), published, anchors)
    if len(markdown) < MIN_MARKDOWN_LENGTH:
        page = _recheck_short_page(page, html, base_url)
    interstitials.check_page(page, document, html, base_url)
    metadata_only = page._replace(markdown="", anchors={})
    if pagination and page.markdown:
        page = page._replace(markdown=f"{page.markdown}\n\n{pagination}")
    return page._replace(
        load_full_page=partial(_load_full_page, metadata_only, reload_html, base_url),
        omitted_content="its readers' comments" if has_comments else "",
    )


def _measure_visible_blocks(document: Document, html: str) -> BlockStats:
    insert_streamed_fragments(document, html)
    convert_rendered_math(document)
    visibility = Visibility(document)
    root_block = BlockAnalyzer(visibility).measure(document)
    if not document.find_by_tags("script"):
        return root_block
    for node, tag in list(visibility.hidden_elements):
        node.tag = tag
        if _is_revealed_by_script(node, root_block):
            node.raw_attrs = ""
            return BlockAnalyzer(visibility).measure(document)
        node.remove()
    return root_block


def _is_revealed_by_script(node: Node, visible_root: BlockStats) -> bool:
    """Return True if the hidden `node` is the content of the page, which a script will show."""
    if is_wechat_article(node):
        return True
    has_no_content = visible_root.text_bytes < MIN_CONTENT_BYTES
    if not has_no_content and (visible_root.flags & HAS_H1 or not node.find("h1")):
        return False
    if has_no_content and is_pending_content(node):
        return len(node.text().encode(errors="replace")) > visible_root.text_bytes
    return len(node.text()) > max(MIN_ARTICLE_BYTES, visible_root.text_bytes)


def _recheck_short_page(page: Page, html: str, base_url: str) -> Page:
    """Check a nearly empty `page` for a script redirect, a bot challenge or excessive filtering."""
    if len(html) < MAX_SCRIPT_REDIRECT_HTML_LENGTH and (
        target := metadata.find_script_redirect(html, base_url, page.url)
    ):
        raise ClientRedirect(target)
    full_page, text_bytes = _extract_unfiltered(page, html, base_url)
    if interstitials.is_challenge(page.title, full_page.markdown):
        raise interstitials.BotChallengeError(interstitials.CHALLENGE)
    is_overfiltered = text_bytes > MIN_ARTICLE_BYTES or "<script" not in html
    return full_page if not page.markdown and is_overfiltered else page


def _extract_unfiltered(page: Page, html: str, base_url: str) -> tuple[Page, int]:
    """Return the page with all visible content, boilerplate included, and its body text size."""
    document = _parse_page(html, keep_menus=True)
    try:
        text_bytes = _measure_visible_blocks(document, html).text_bytes
        apply_text_styles(document, html)
        markdown, anchors = to_markdown(document, base_url)
    finally:
        document.release()
    truncation = _describe_truncation(document)
    return page._replace(markdown=markdown, anchors=anchors, lacks=truncation), text_bytes


def _load_full_page(page: Page, reload_html: Callable[[], str], base_url: str) -> Page:
    return _extract_unfiltered(page, reload_html(), base_url)[0]


def _describe_truncation(document: Document) -> str:
    return f"the HTML exceeds {MAX_TAGS} tags" if document.truncated else ""
