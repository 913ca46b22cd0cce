"""Binance's tokenised shares and funds, or bStocks. They end in B, but so do BNB, ARB and SHIB."""

from remem.symbols import split_symbol

SHARES_GROUP = "TRD_GRP_261"
"""In `exchangeInfo`, only they have this in `permissionSets`. Binance does not document that."""

_NAMES = frozenset(
    (
        *("AAOIB", "AAPLB", "ADBEB", "AGPUB", "ALABB", "AMATB", "AMDB", "AMZNB", "ARMB", "ASMLB"),
        *("ASTSB", "AVGOB", "AXTIB", "BABAB", "BEB", "BMNRB", "BNCB", "CBRSB", "COHRB", "COINB"),
        *("CRCLB", "CRDOB", "CRMB", "CRWDB", "CRWVB", "CYPHB", "DELLB", "DJTB", "DRAMB", "EWYB"),
        *("FLNCB", "GLWB", "GMEB", "GOOGLB", "GSB", "HOODB", "IBMB", "INTCB", "INTWB", "IRENB"),
        *("JPMB", "KORUB", "LITEB", "LLYB", "METAB", "MRNAB", "MRVLB", "MSFTB", "MSTRB", "MUB"),
        *("MUUB", "MVLLB", "NBISB", "NFLXB", "NOKB", "NVDAB", "ORCLB", "PDDB", "PLTRB", "PYPLB"),
        *("QCOMB", "QNTB", "QQQB", "RDDTB", "RKLBB", "SHAZB", "SKHYB", "SMCIB", "SMHB", "SNDKB"),
        *("SNXXB", "SOXLB", "SOXSB", "SPCXB", "SPYB", "SQQQB", "STXB", "TQQQB", "TSLAB", "TSMB"),
        *("USARB", "UVXYB", "WDCB", "WENB"),
    )
)
"""For files, which carry no marker. Each is in at least two public lists of autumn 2026."""


def is_named_as_a_share(symbol: str) -> bool:
    base, _ = split_symbol(symbol)
    return base in _NAMES and base != symbol  # a bare MUB is a fund in a file of stocks
