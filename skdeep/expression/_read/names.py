"""What names mean, and when two of them are the same."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Sequence


def _made_of(words: str) -> Callable[[str], bool]:
    """Make a test for headings, such as ``Entrez_Gene_Id``, of these words alone."""
    pattern = re.compile(f"(?:{'|'.join(words.split())})+")

    def test(name: str) -> bool:
        squashed = re.sub(r"[\W_]", "", name.lower())
        return len(squashed) < 50 and bool(pattern.fullmatch(squashed))

    return test


_ID = "id identifier names? accession number index "
_GENE = """genes? geneids symbols? probes? probeset features? transcripts? entrez
    ensembl hugo hgnc mgi ncbi refseq unigene genbank locus tag external official
    stable tracking target idref mirna protein """
_SAMPLE = "samples? patients? subjects? donors? cells? barcodes? specimen run geo "

is_id_heading = _made_of(_ID + _GENE + _SAMPLE)
is_plain_id_heading = _made_of(_ID)
is_gene_heading = _made_of(_ID + _GENE)
is_sample_heading = _made_of(_ID + _SAMPLE)
_is_gene_annotation = _made_of(
    _ID
    + _GENE
    + """description title chr chrom chromosome seqnames? start end stop strand pos
    position length len width size bp kb effective eff exons? exonic tx cds tss gc
    content percent percentage pct biotype type version band tax count num coding
    base mean median average avg ave expr total sum sd variance
    lfcse stat detection"""
)
_STATISTIC = re.compile(
    r"(?<![a-z])([pq][\W_]?(val(ue)?|adj)(?![a-z])|fdr$)|log2?[\W_]?fc|fold.?ch",
    re.IGNORECASE,
)
# Words that are also genes, such as GC and IDS, are left out.
describes_samples = _made_of(
    _ID
    + _SAMPLE
    + """class labels? target group condition type subtype status diagnosis disease
    outcome response treatment tissue batch plate lane replicate age sex gender stage
    grade time survival days months years event dose cluster bmi cohort"""
)

GENE_NAME = re.compile(
    r"ENS[A-Z]*[GT]\d{6}|.+_(at|st)$|ILMN_\d|A_\d\d_P\d|[NX][MR]_\d{6}|FBgn\d|WBGene\d"
    r"|AT[1-5]G\d{5}|(ACTB|GAPDH|A1BG|A2M|TP53|RP[LS]\d\d?)(\||$)",
    re.IGNORECASE,
)
SAMPLE_NAME = re.compile(
    r"GSM\d|[SED]RR\d{5}|(TCGA|GTEX)[-.]|sample[\W_]?\d|.+\.(bam|cel)$|[ACGT]{14}",
    re.IGNORECASE,
)
_FILE_ENDING = re.compile(
    r"[._]?aligned\..*|([._](sorted|dedup|markdup))*\.([bs]am|cram|cel)(\.gz)?$"
)


def describes_genes(heading: str) -> bool:
    return _is_gene_annotation(heading) or bool(_STATISTIC.search(heading))


def fold(name: str) -> str:
    """Drop letter case and stray spaces."""
    return " ".join(unicodedata.normalize("NFKC", name).casefold().split())


def _stem(name: str) -> str:
    """Drop what aligners add to a sample's name, and what R changes in it."""
    name, is_file = _FILE_ENDING.subn("", fold(name))
    if is_file:
        name = re.split(r"[/\\]", name)[-1]
    return re.sub(r"^x(?=\d)", "", re.sub(r"[^\w+]", ".", name))


def match(samples: Sequence[str], entries: Iterable[str]) -> dict[str, int]:
    """Map entries to the position of the one sample that each names.

    An exact spelling wins, so that samples ``a1`` and ``A1`` stay apart.
    """
    found: dict[str, int] = {}
    waiting = set(entries) - {""}
    for spell in (str, fold, _stem):
        if not waiting:
            break
        keys = [spell(name) for name in samples]
        counts = Counter(keys)
        taken = set(found.values()) if spell is _stem else set()
        free = {k: i for i, k in enumerate(keys) if counts[k] == 1 and i not in taken}
        found |= {e: free[key] for e in waiting if (key := spell(e)) in free}
        waiting -= found.keys()
    return found


def find(name: str, among: Iterable[str]) -> str | None:
    """Return the spelling that ``name`` has among others."""
    same = [other for other in among if fold(other) == fold(name)]
    return name if name in same else next(iter(same), None)


def repeated(names: Iterable[str]) -> list[str]:
    return [name for name, count in Counter(names).items() if count > 1]


def listing(names: Iterable[str], limit: int = 5) -> str:
    names = list(names)
    shown = ", ".join(repr(str(name)[:200]) for name in names[:limit])
    return shown + (f" and {len(names) - limit:,} more" if len(names) > limit else "")
