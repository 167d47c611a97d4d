"""Build Word documents and feeds for tests, and extract them."""

import io
import zipfile

from providers._lib.extractors import dispatch
from providers._lib.models.provider_types import Response

from .html_builders import URL

GENERIC_MEDIA_TYPES = ["application/octet-stream", "application/zip", "text/xml", "text/plain", ""]


def extract_page(body, media_type="application/octet-stream"):
    body = body.encode() if isinstance(body, str) else body
    return dispatch.extract_page(Response(200, {"content-type": media_type}, body, URL))


def build_zip(files, method=zipfile.ZIP_DEFLATED):
    buffer = io.BytesIO()
    with zipfile.ZipFile(buffer, "w") as archive:
        for name, content in files.items():
            archive.writestr(zipfile.ZipInfo(name), content, method)
    return buffer.getvalue()


def build_property(tag, value):
    return f'<w:{tag} w:val="{value}"/>'


def build_run(text, properties=""):
    return f"<w:r><w:rPr>{properties}</w:rPr><w:t>{text}</w:t></w:r>"


def build_paragraph(content, properties=""):
    content = content if content.startswith("<") else build_run(content)
    return f"<w:p><w:pPr>{properties}</w:pPr>{content}</w:p>"


def build_numbering(list_id, depth=0):
    return f"<w:numPr>{build_property('ilvl', depth)}{build_property('numId', list_id)}</w:numPr>"


def build_cell(text, properties=""):
    return f"<w:tc><w:tcPr>{properties}</w:tcPr>{build_paragraph(text)}</w:tc>"


def build_table(*rows):
    return "<w:tbl>" + "".join(f"<w:tr>{row}</w:tr>" for row in rows) + "</w:tbl>"


def _build_list_definition(list_id, *levels):
    content = "".join(
        f'<w:lvl w:ilvl="{depth}">{build_property("start", 1)}'
        f"{build_property('numFmt', number_format)}{build_property('lvlText', text)}</w:lvl>"
        for depth, (number_format, text) in enumerate(levels)
    )
    return (
        f'<w:abstractNum w:abstractNumId="{list_id}">{content}</w:abstractNum>'
        f'<w:num w:numId="{list_id}">{build_property("abstractNumId", list_id)}</w:num>'
    )


def _build_style(style_id, name, content=""):
    return f'<w:style w:styleId="{style_id}">{build_property("name", name)}{content}</w:style>'


def _build_relationships(**targets):
    content = "".join(
        f'<Relationship Id="{name}" Type="http://example.com/{name}" Target="{target}"/>'
        for name, target in targets.items()
    )
    return f"<Relationships>{content}</Relationships>"


def _build_root(tag, content):
    return f'<w:{tag} xmlns:w="urn:w" xmlns:r="urn:r">{content}</w:{tag}>'


def build_docx_parts(body):
    numbering = (
        _build_list_definition(
            1, ("decimal", "%1."), ("lowerLetter", "(%2)"), ("upperRoman", "%1.%3")
        )
        + _build_list_definition(2, ("bullet", "\uf0b7"))
        + _build_list_definition(3, ("chineseCounting", "第%1章"))
        + f'<w:num w:numId="4">{build_property("abstractNumId", 1)}<w:lvlOverride w:ilvl="0">'
        + f"{build_property('startOverride', 7)}</w:lvlOverride></w:num>"
    )
    styles = (
        _build_style("Titel", "Title")
        + _build_style("berschrift2", "heading 2")
        + _build_style(
            "Chapter",
            "Chapter",
            f"{build_property('basedOn', 'berschrift2')}<w:pPr>{build_numbering(3)}</w:pPr>",
        )
        + _build_style("Loop", "Loop", build_property("basedOn", "Loop"))
    )
    link = f'<w:hyperlink r:id="hyperlink">{build_run("the survey")}</w:hyperlink>'
    note = f'<w:footnote w:id="5">{build_paragraph(build_run("See ") + link)}</w:footnote>'
    return {
        "_rels/.rels": _build_relationships(officeDocument="word/document.xml"),
        "word/document.xml": _build_root("document", f"<w:body>{body}</w:body>"),
        "word/_rels/document.xml.rels": _build_relationships(
            styles="styles.xml",
            numbering="/word/numbering.xml",
            footnotes="footnotes.xml",
            hyperlink="https://example.org/tides",
        ),
        "word/styles.xml": _build_root("styles", styles),
        "word/numbering.xml": _build_root("numbering", numbering),
        "word/footnotes.xml": _build_root("footnotes", note),
        "word/_rels/footnotes.xml.rels": _build_relationships(
            hyperlink="https://example.org/survey"
        ),
    }


def build_docx(*blocks):
    return build_zip(build_docx_parts("".join(blocks)))


def build_rss(items, head=""):
    return f'{head}<rss version="2.0"><channel><title>Harbour</title>{items}</channel></rss>'


ITEM = (
    "<item><title>Dredging</title><link>https://example.org/1</link>"
    "<pubDate>Tue, 03 Mar 2026 09:00:00 GMT</pubDate>"
    "<description><![CDATA[<p>It begins &amp; ends in May.</p>]]></description></item>"
)
ATOM = (
    '<feed xmlns="http://www.w3.org/2005/Atom" xml:base="https://example.org/">'
    '<title>Harbour</title><entry><title type="html">Dredg&lt;span>ing&lt;/span></title>'
    '<link rel="edit" href="edit"/><link href="1"/><updated>2026-04-04T00:00:00Z</updated>'
    '<published>2026-03-03T09:00:00Z</published><content type="xhtml">'
    '<div xmlns="http://www.w3.org/1999/xhtml"><p>It begins &amp; ends in May.</p></div>'
    "</content></entry></feed>"
)
RDF = (
    '<rdf:RDF xmlns="http://purl.org/rss/1.0/"><channel><title>Harbour</title></channel>'
    "<item><title>Dredging</title><link>https://example.org/1</link><dc:date>2026-03-03</dc:date>"
    "<description>It begins &amp; ends in May.</description></item></rdf:RDF>"
)
