"""Keys and tokens that are known by their own shape, wherever they stand."""

from collections.abc import Iterator
from functools import partial

from .rules import Finders, Secret, before, regex, starts_word
from .values import looks_random

_ALNUM = "[A-Za-z0-9]"
_URLSAFE = "[A-Za-z0-9_-]"
_BASE64 = "[A-Za-z0-9+/]"
_HEX = "[0-9a-f]"
_END = f"(?!{_ALNUM})"

# The kind, its prefixes, and what follows a prefix. Where prefixes overlap, the longest names the key.
_FORMATS = (
    ("1password token", "ops_eyJ", rf"{_URLSAFE}{{100,}}=*"),
    ("age key", "AGE-SECRET-KEY-1", f"[A-Z0-9]{{58}}{_END}"),
    ("anthropic key", "sk-ant-", f"{_URLSAFE}{{20,}}"),
    ("atlassian token", "ATATT3 ATCTT3", "[A-Za-z0-9_=-]{60,}"),
    ("aws bedrock key", "ABSKQmVkcm9ja bedrock-api-key-", f"{_BASE64}{{60,}}=*"),
    ("aws key id", "AKIA ASIA ABIA ACCA", f"[A-Z0-9]{{16}}{_END}"),
    ("aws session token", "IQoJb3JpZ2lu FwoGZXIvYXdz", f"{_BASE64}{{100,}}=*"),
    ("cerebras key", "csk-", "[a-z0-9]{40,}"),
    ("databricks token", "dapi", rf"{_HEX}{{32}}(?:-\d)?{_END}"),
    ("digitalocean token", "dop_v1_ doo_v1_ dor_v1_", f"{_HEX}{{64}}{_END}"),
    ("docker token", "dckr_pat_ dckr_oat_", f"{_URLSAFE}{{24,}}"),
    ("doppler token", "dp.pt. dp.st. dp.sa. dp.ct.", rf"(?:[\w-]{{1,35}}\.)?{_ALNUM}{{40,}}"),
    ("figma token", "figd_", f"{_URLSAFE}{{40,}}"),
    ("fly token", "fm2_", f"{_BASE64}{{100,}}=*"),
    ("github token", "ghp_ gho_ ghu_ ghs_ ghr_", rf"{_ALNUM}{{20}}\w*"),
    ("github token", "github_pat_", r"\w{30,}"),
    (
        "gitlab token",
        "glpat- gldt- glrt- glptt- glcbt- gloas- glsoat- glagent- GR1348941",
        rf"{_URLSAFE}{{20,}}(?:\.[0-9a-z]{{2}}\.[0-9a-z]{{9}})?",
    ),
    ("google key", "AIza", f"{_URLSAFE}{{35}}{_ALNUM}{{0,4}}{_END}"),
    ("google secret", "GOCSPX-", f"{_URLSAFE}{{24,}}"),
    ("google token", "ya29. 1//0", rf"(?:c\.)?{_URLSAFE}{{30,}}"),
    ("grafana token", "glsa_ glc_eyJ", r"[\w+/]{32,}=*"),
    ("groq key", "gsk_", f"{_ALNUM}{{40,}}"),
    ("hugging face token", "hf_ api_org_", f"{_ALNUM}{{30,}}"),
    ("jwt", "eyJ", rf"{_URLSAFE}{{10,}}+=*\.(?:e[wy]|\.){_URLSAFE}{{8,}}=*(?:\.{_URLSAFE}{{8,}}){{0,3}}"),
    ("langsmith key", "lsv2_pt_ lsv2_sk_", f"{_HEX}{{32}}_{_HEX}{{10}}{_END}"),
    ("linear key", "lin_api_ lin_oauth_", f"{_ALNUM}{{32,}}"),
    ("netlify token", "nfp_", f"{_ALNUM}{{36,}}"),
    ("new relic key", "NRAK-", f"[A-Z0-9]{{27}}{_END}"),
    ("notion token", "ntn_", f"{_ALNUM}{{40,}}"),
    ("npm token", "npm_", f"{_ALNUM}{{36,}}"),
    ("nvidia key", "nvapi-", f"{_URLSAFE}{{40,}}"),
    ("openai key", "sk-proj- sk-svcacct- sk-admin- sk-None-", f"{_URLSAFE}{{20,}}"),
    ("openrouter key", "sk-or-v1-", f"{_ALNUM}{{32,}}"),
    ("api key", "sk-", f"{_URLSAFE}{{20,}}"),
    ("perplexity key", "pplx-", f"{_ALNUM}{{40,}}"),
    ("pinecone key", "pcsk_", r"\w{50,}"),
    ("planetscale token", "pscale_tkn_ pscale_pw_ pscale_oauth_", f"{_URLSAFE}{{32,}}"),
    ("postman key", "PMAK-", f"{_HEX}{{24}}-{_HEX}{{34}}{_END}"),
    ("pulumi token", "pul-", f"{_HEX}{{40}}{_END}"),
    ("pypi token", "pypi-AgE", f"{_URLSAFE}{{40,}}"),
    ("replicate token", "r8_", f"{_ALNUM}{{37}}{_END}"),
    ("resend key", "re_", f"{_ALNUM}{{8}}_{_ALNUM}{{24}}{_END}"),
    ("rethread token", "rethread_", f"{_URLSAFE}{{43}}(?!{_URLSAFE})"),
    ("rubygems key", "rubygems_", f"{_HEX}{{48}}{_END}"),
    ("sendgrid key", "SG.", rf"{_URLSAFE}{{20,24}}\.{_URLSAFE}{{39,}}"),
    ("sentry token", "sntrys_ sntryu_", r"[\w+/=]{60,}"),
    ("shopify token", "shpat_ shpca_ shppa_ shpss_", f"[0-9a-fA-F]{{32}}{_END}"),
    ("slack token", "xoxa- xoxb- xoxc- xoxe- xoxp- xoxr- xoxs- xapp-", r"\d[A-Za-z0-9-]{15,}"),
    ("square token", "sq0atp- sq0csp-", f"{_URLSAFE}{{22,}}"),
    ("stripe key", "sk_live_ sk_test_ rk_live_ rk_test_", f"{_ALNUM}{{16,}}"),
    ("supabase key", "sbp_ sb_secret_", f"{_URLSAFE}{{30,}}"),
    ("tailscale key", "tskey-", "[A-Za-z0-9-]{24,}"),
    ("tavily key", "tvly-", f"(?:dev-|prod-)?{_ALNUM}{{32,}}"),
    ("vault token", "hvs. hvb.", f"{_URLSAFE}{{24,}}"),
    ("webhook secret", "whsec_", f"{_BASE64}{{24,}}=*"),
    ("webhook secret", "hooks.slack.com/services/", rf"T\w{{6,}}/B\w{{6,}}/{_ALNUM}{{20,}}"),
    ("webhook secret", "discord.com/api/webhooks/ discordapp.com/api/webhooks/", rf"\d+/{_URLSAFE}{{60,}}"),
    ("xai key", "xai-", f"{_ALNUM}{{60,}}"),
)

_SAMPLE_SIZE = 1024  # how much of a candidate is read before it is known to be a key
_SHORT_PREFIX = 3  # so short that it turns up by chance in names and in base64
_DUMMY = r"(?i:x{8})|\A(?:[a-z]+\d{0,2}[_-]+)+[a-z]*\d{0,3}\Z|\A(?:[A-Z]+[_-]+)+[A-Z]*\Z"


def _find_key(kind: str, prefix: str, shape: str, text: str, start: int, end: int) -> Iterator[Secret]:
    if not text.startswith(prefix, start) or not starts_word(text, start):
        return
    candidate = regex(shape).match(text, end, end + _SAMPLE_SIZE)
    if not candidate or regex(_DUMMY).search(body := candidate[0][:80]):
        return
    if len(prefix) <= _SHORT_PREFIX and kind != "jwt":
        inside_name = regex(r"[\w-]{2}[_-]\Z|sha\d+=\Z").search(before(text, start, 8))
        if inside_name or (regex("[_-]").search(body) and not looks_random(body)):
            return
    key = regex(shape).match(text, end) or candidate
    yield Secret(start, key.end(), kind)
    if kind == "aws key id":
        yield from _find_aws_secret(text, key.end())


def _find_aws_secret(text: str, id_end: int) -> Iterator[Secret]:
    """It has no prefix, but follows its id in a credentials file or a call."""
    found = regex(rf"(?<![\w+/\\]){_BASE64}{{40}}(?![\w+/=])").search(text, id_end, id_end + 120)
    if found and found.end() < id_end + 120 and not found[0].islower() and looks_random(found[0]):
        yield Secret(*found.span(), "aws secret")


def _find_telegram_token(text: str, start: int, _end: int) -> Iterator[Secret]:
    secret = regex(f":AA{_URLSAFE}{{32,33}}").match(text, start)
    if secret and (bot := regex(r"\d{8,10}\Z").search(text, max(0, start - 10), start)):
        yield Secret(bot.start(), secret.end(), "telegram token")


FINDERS: Finders = {
    partial(_find_key, kind, prefix, shape): [prefix]
    for kind, prefixes, shape in _FORMATS
    for prefix in prefixes.split()
}
FINDERS[_find_telegram_token] = [":aa"]
