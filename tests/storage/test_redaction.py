"""Every secret here is put together at run time, so that no scanner finds one in this file."""

import json
import random
import string
from base64 import b64encode
from textwrap import wrap

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from rethread.storage.redaction import assignments, logins, protocols, providers, redact, redact_value
from rethread.storage.redaction.keywords import slow_search_for

ALNUM = string.ascii_letters + string.digits
URLSAFE = ALNUM + "-_"
BASE64 = ALNUM + "+/"
HEX = "0123456789abcdef"


def noise(length, alphabet=ALNUM, seed=0):
    return "".join(random.Random(f"{length} {seed}").choices(alphabet, k=length))


def armour(label, lines):
    return [f"-----BEGIN {label}-----", *lines, f"-----END {label}-----"]


def escaped(text):
    return json.dumps(text, ensure_ascii=False)


PASSWORD = "hunter2" + "-x9"
GITHUB = "ghp_" + noise(36)
KEY_LINES = wrap(noise(64 * 6 + 10, BASE64) + "==", 64)
PEM = armour("RSA PRIVATE KEY", KEY_LINES)

TOKENS = [
    ("anthropic key", "sk-ant-" + "api03-" + noise(95, URLSAFE)),
    ("openai key", "sk-proj-" + noise(156, URLSAFE)),
    ("api key", "sk-" + noise(48)),
    ("github token", GITHUB),
    ("github token", "github_pat_" + noise(22) + "_" + noise(59)),
    ("gitlab token", "glpat-" + noise(20, URLSAFE)),
    ("aws key id", "AKIA" + noise(16, string.ascii_uppercase + "234567")),
    ("google key", "AIza" + noise(35, URLSAFE)),
    ("google token", "ya29." + noise(120, URLSAFE)),
    ("slack token", "xoxb-" + noise(12, string.digits) + "-" + noise(24)),
    ("stripe key", "sk_live_" + noise(24)),
    ("npm token", "npm_" + noise(36)),
    ("pypi token", "pypi-" + "AgE" + noise(150, URLSAFE)),
    ("hugging face token", "hf_" + noise(34, string.ascii_letters)),
    ("rethread token", "rethread_" + noise(43, URLSAFE)),
    ("sendgrid key", "SG." + noise(22) + "." + noise(43)),
    ("telegram token", noise(10, string.digits) + ":AA" + noise(33)),
    ("jwt", "eyJ" + noise(33) + ".eyJ" + noise(3000, URLSAFE) + "." + noise(43, URLSAFE)),
    ("private key", b64encode("\n".join(PEM).encode()).decode()),
]

# Each `§` stands for the secret.
PLACES_OF_A_KEY = """
API_KEY=§
export api_key=§
API_KEY_OPENAI=§
MAILGUN_KEY=§
accessKeySecret: §
TOKEN=§ ./run
${API_KEY:-§}
aws_secret_access_key = §
aws configure set aws_secret_access_key §
//registry.example/:_authToken=§
AccountName=a;AccountKey=§;Protocol=https
curl -H "x-api-key: §" https://example.org
curl -H 'Authorization: Bearer §' https://example.org
curl -b 'sid=§' https://example.org
Proxy-Authorization: Basic §
authorization: §
Cookie: theme=dark; sid=§; lang=en
Set-Cookie: session=§; Path=/; HttpOnly
https://example.org/a?access_token=§&page=2
https://example.org/a?v=2&sig=§
https://§@example.org/a.git
const apiKey = '§';
let token: &str = "§";
os.environ["SERVICE_API_KEY"] = "§"
os.getenv("API_KEY", "§")
process.env.API_KEY || '§'
headers.set("Authorization", "Bearer §")
- name: API_TOKEN¶  value: §
api_token: |¶  §
<add key="ApiKey" value="§"/>
**API key:** §
| API_KEY | § |
my api key is §.
"""

PLACES_OF_A_PASSWORD = """
DB_PASSWORD=§
db_password=§
Password = §
    12→DB_PASSWORD=§
  password: §
      - MYSQL_ROOT_PASSWORD=§
export PGPASSWORD='§'
docker run -e DB_PASS=§ image
ENV DB_PASSWORD §
{"password": "§"}
password: str = "§"
<password>§</password>
app --password=§ --verbose
app -password=§
app --password § --verbose
mysql -u root -p§ shop
sshpass -p § ssh host
curl -u bob:§ https://example.org
postgres://bob:§@db:5432/shop
redis://:§@cache
bob:§@tcp(db:3306)/shop
get(url, auth=("bob", "§"))
Server=db;UID=bob;PWD=§;Encrypt=yes
machine example.org login bob password §
CREATE USER 'bob'@'%' IDENTIFIED BY '§';
alter user bob with password '§';
CREATE USER bob IDENTIFIED BY §;
ALTER USER bob IDENTIFIED BY "§" ACCOUNT UNLOCK;
PASS=§
USER=bob PASS="§" ./run
APP_PASS=§
DB_PW=§
auth: { user: "bob", pass: "§" }
my password is §
"""

NOT_SECRETS = f"""
commit {noise(40, HEX)}
sha256=sk-{noise(40, URLSAFE)}
"key": "{noise(32, HEX)}"
next_page_token: {noise(40)}
PUBLIC_KEY={noise(40)}
SECRET_KEY_ID={noise(40)}
token: 3f2b8c1e-7d4a-4e9b-a6c5-0f1e2d3c4b5a
toolu_{noise(24)}
{noise(30)}-sk-{noise(60)}
API_KEY=$TOKEN
API_KEY="${{{{ secrets.API_KEY }}}}"
API_KEY=<your-key>
API_KEY=your_api_key_here
API_KEY=sk-ant-...
GH_TOKEN=github_pat_... ./run
GH_TOKEN=ghp_{"x" * 36}
DB_PASSWORD=¶DB_NAME=shop2024
DB_PASSWORD=********
postgres://user:password@db/shop
postgres://bob:${{DB_PASSWORD}}@db/shop
https://example.org:8080?to=me@example.org
Authorization: Bearer YOUR_TOKEN
Authorization: Bearer {{token}}
authorization: request.headers.authorization
max_tokens=100000000
"input_tokens": 123456789012
MAX_TOKEN=10000000
token = get_token()
password: str
password: SecretStr
private_key: Ed25519PrivateKey
def sign(key: RSAPrivateKey | X448PublicKey)
connect(password=password, secret=secret_v2)
password = self.password1
password = input("Password: ") + read("salt")
url = "?password=" + password + "&v=2"
"password": "Password is required"
password: 'required|min:8'
value = ready ? password : other1
password = "/run/secrets/db"
secret: my-tls-secret
SERVER_AUTH = "1.3.6.1.5.5.7.3.1"
STORAGE_KEY = "app_v2_ui_x1"
--- PASS: TestV2Parser3 (0.01s)
PWD=/data2
PASS=1204 FAIL=3
PASS=$((PASS+1))
PASS="\\033[0;32m"
PASS=$((passCount+1))
PASS="\\u001B[32m"
connect(PASSWORD=readSecret2(vault), PORT=1)
PASS = "passed"
each row is identified by 'name1'
CREATE USER a IDENTIFIED BY '${{DB_PASSWORD}}';
run("ALTER ROLE a PASSWORD '" + pw + "'")
ALTER ROLE a PASSWORD '%s'
mysql -p"$MYSQL_PWD" -P 3306
mysql -p$(cat /run/db) shop
mysql -p<password> shop
password: cannot be left blank
Password: Permission denied
password = first if ready else second2
/etc/passwd:root:x:0:0
the password is base64-encoded
--password string   the password to use
mysql -u root -p shop
docker run -u 1000:1000 -p8080:80 image
sk-learn-is-a-library-for-machine-learning
rethread_{"a_long_function_name_" * 2}s
RESET_PASSWORD="Password must have 8 characters"
"password": "min length is 8"
mnemonic = "VPBROADCASTMW2D"
mnemonic = "{"test " * 11}junk"
password: the one that you were sent
postgres://db:5432/shop?user=bob@example.org
postgres://db/shop,redis://cache:6379/a@b
https://example.org:8443/packages/@scope/name
\x1b[01;31m\x1b[Kpassword\x1b[m\x1b[K = read_password()
if line == "{PEM[0]}" or line == "{PEM[-1]}":
{"¶".join(armour("CERTIFICATE", KEY_LINES))}
{"¶".join(armour("PRIVATE KEY", ["..."]))}
"""

FORMS = {
    "alone": lambda text: text,
    "crlf": lambda text: f"first\n{text}\nlast".replace("\n", "\r\n"),
    "after other scripts": lambda text: f"İß 密码 🙂 \ud800\n{text}\n",
    "json": lambda text: escaped(f"first\n{text}\nlast"),
    "json twice": lambda text: escaped(escaped(f"first\n{text}\nlast")),
}


def cases(block):
    return [line.replace("¶", "\n") for line in block.strip().splitlines()]


def assert_only_the_secret_goes(place, secret):
    for name, form in FORMS.items():
        start, end = form(place).split("§")
        text, count = redact(start + secret + end)
        assert (text[: len(start)], text[len(text) - len(end) :], count) == (start, end, 1), name
        marker = text[len(start) : len(text) - len(end)]
        assert marker.startswith("[redacted: ") and marker.index("]") == len(marker) - 1, name


@pytest.mark.parametrize(("kind", "token"), TOKENS, ids=[kind for kind, _ in TOKENS])
def test_a_token_is_known_by_its_shape_wherever_it_stands(kind, token):
    assert redact(token) == (f"[redacted: {kind}]", 1)
    for place in ("§", "use § now.", "密钥是§。", "-§", "a%3D§&b", "\x1b[32m§\x1b[0m"):
        assert_only_the_secret_goes(place, token)


def test_a_token_is_named_for_its_shape_rather_than_its_variable():
    assert redact(f"TOKEN={GITHUB}") == ("TOKEN=[redacted: github token]", 1)


@pytest.mark.parametrize("place", ["API_KEY=§", 'api_key = "§"', "Authorization: Bearer §"])
def test_a_very_long_secret_goes_whole(place):
    assert_only_the_secret_goes(place, noise(20_000))


@pytest.mark.parametrize("place", ["DB_PASSWORD=§", "  password: §", '{"password": "§"}'])
def test_a_generated_password_is_not_taken_for_code(place):
    assert_only_the_secret_goes(place, "qj(*P)&J" + "g_7d[q+o,")


def test_every_rethread_token_is_found():
    tokens = ["rethread_" + noise(43, URLSAFE, seed) for seed in range(2_000)]
    assert redact(" ".join(tokens))[1] == len(tokens)


def test_an_aws_secret_is_found_beside_its_id():
    row = f"deploy,AKIA{noise(16, string.ascii_uppercase)},{noise(40, BASE64)}"
    assert redact(row) == ("deploy,[redacted: aws key id],[redacted: aws secret]", 2)


@pytest.mark.parametrize("place", cases(PLACES_OF_A_KEY))
def test_a_key_of_no_known_shape_is_found_by_its_place(place):
    for key in (noise(32), noise(40, HEX), noise(250)):
        assert_only_the_secret_goes(place, key)


@pytest.mark.parametrize("place", cases(PLACES_OF_A_PASSWORD))
def test_a_password_is_found_by_its_place(place):
    for password in (PASSWORD, "Winter" + "2031", "S3cr3t!" + "p@ss#1"):
        assert_only_the_secret_goes(place, password)


@pytest.mark.parametrize("place", ["DB_PASSWORD=§", "  password: §", '{"password": "§"}', "ftp://bob:§@host"])
def test_a_plain_word_is_a_password_where_it_cannot_be_code(place):
    assert_only_the_secret_goes(place, "marlin")


SYMBOLS = ALNUM + string.punctuation
SQL = """
CREATE USER a IDENTIFIED BY §;
create user if not exists 'a'@'%'¶  identified with caching_sha2_password by §;
ALTER USER a IDENTIFIED VIA ed25519 USING PASSWORD(§);
GRANT ALL ON shop.* TO a IDENTIFIED BY § WITH GRANT OPTION;
ALTER ROLE a PASSWORD §;
CREATE ROLE a LOGIN CREATEDB PASSWORD § CONNECTION LIMIT 5;
psql -c "alter user a with encrypted password §"
CREATE LOGIN a WITH PASSWORD = N§;
SET PASSWORD FOR 'a'@'%' = §;
CREATE USER MAPPING FOR a SERVER b OPTIONS (user 'a', password §);
CHANGE MASTER TO MASTER_PASSWORD=§, MASTER_PORT=3306;
"""
COMMANDS = """
mysql -u root -p§ shop
mariadb-dump -p§
mysqldump --password=§ shop
sshpass -p § ssh host
sqlcmd -S db -U sa -P § -Q go
redis-cli -a § ping
ldapsearch -x -w § -b dc=example
7z a -p§ out.7z
openssl enc -pass pass:§ -in a
frob --password § --now
PASS=§
docker run -e MYSQL_ROOT_PASSWORD=§ mysql:8
curl -u bob:§ example.org
"""


def random_passwords(alphabet):
    """Each has a digit and both cases, as the rules of most services demand."""
    passwords = (noise(8 + seed % 17, alphabet, seed) for seed in range(300))
    return [one for one in passwords if all(any(map(test, one)) for test in (str.isdigit, str.islower, str.isupper))]


@pytest.mark.parametrize("place", cases(SQL))
def test_a_password_in_sql_goes_whole_whatever_symbols_it_holds(place):
    for password in random_passwords(SYMBOLS):
        statement = place.replace("§", "'{}'".format(password.replace("'", "''")))
        assert redact(statement)[0] == place.replace("§", "'[redacted: password]'")
    assert_only_the_secret_goes(place.replace("§", "'§'"), "blue (horse) staple")


@pytest.mark.parametrize("place", cases(COMMANDS))
def test_a_password_in_a_command_goes_whole_whatever_symbols_it_holds(place):
    for password in random_passwords(SYMBOLS.replace("'", "")):
        assert redact(place.replace("§", f"'{password}'"))[0] == place.replace("§", "'[redacted: password]'")
    for password in random_passwords(ALNUM + "!#$%&()*+,-./:<=>?@[]^_{|}~"):
        assert_only_the_secret_goes(place, password)


def test_a_quoted_login_loses_its_whole_password():
    for password in random_passwords(SYMBOLS.replace("'", "")):
        assert redact(f"curl -u 'bob:{password}' example.org")[0] == "curl -u 'bob:[redacted: password]' example.org"


def test_a_tools_command_keeps_the_words_after_a_password():
    assert redact_value({"cmd": "PGPASSWORD=marlin frob up"}) == {"cmd": "PGPASSWORD=[redacted: password] frob up"}


def test_the_search_that_needs_no_compiler_finds_the_same_keywords():
    fast = pytest.importorskip("daachorse").DoubleArrayAhoCorasick
    finders = assignments.FINDERS | logins.FINDERS | protocols.FINDERS | providers.FINDERS
    keywords = sorted({keyword.lower().encode() for some in finders.values() for keyword in some})
    pieces = [*keywords, *(keyword[:2] for keyword in keywords), *(keyword[2:] for keyword in keywords)]
    text = b"".join(random.Random(0).choices(pieces, k=5_000))
    assert slow_search_for(keywords)(text) == fast(keywords).find_overlapping(text)


def test_a_quoted_password_goes_whole_whatever_it_holds():
    assert redact(r'password = "k9\"w;x"') == ('password = "[redacted: password]"', 1)
    assert_only_the_secret_goes('DB_PASSWORD="§"', "blue horse staple")


@pytest.mark.parametrize(
    "place", ["«API_KEY»=§", "API_«KEY»=§", "«API»_KEY=§", "«.env»«:»«3»«:»DB_«PASS»WORD=§", "«API_KEY=»§", "TOKEN=«§»"]
)
def test_a_secret_is_found_whatever_grep_has_coloured(place):
    assert_only_the_secret_goes(place.replace("«", "\x1b[01;31m\x1b[K").replace("»", "\x1b[m\x1b[K"), noise(32, HEX))


def test_a_token_that_is_partly_coloured_goes_whole():
    assert_only_the_secret_goes("\x1b[31m§ and \x1b[1mmore", f"ghp_\x1b[m\x1b[K{noise(36)}")


SEED = "legal winner sample year wave sausage worth secret useful change thank yellow"


@pytest.mark.parametrize(
    ("place", "secret"),
    [
        ("EMAIL_HOST_PASSWORD=§", "qzvk wmxp rtnb hjdl"),
        ("  password: § # for mail", "qzvk wmxp rtnb hjdl"),
        ("DB_PASSWORD=§ npm run start", PASSWORD),
        ("DB_PASSWORD=§ psql shop", PASSWORD),
        ("DB_PASSWORD=§ deploy --now", PASSWORD),
        ("DB_PASSWORD=§ frob sync all", "hunter22"),
        ("DB_PASSWORD=§", "correct horse battery staple"),
        ("export DB_PASSWORD=§ # for now", "My dog is Rex 9!"),
        ("PASS=§", "blue horse"),
        ("  password: §", "correct horse battery staple"),
        ("  password: §", "Summer24 rolling hills"),
        ("password = §", "Blue Horse 42"),
        ("GPG_PASSPHRASE=§", "blue horse is my staple"),
        ('DB_PASSWORD="§"', "my long pass phrase 9"),
        ('DB_PASSWORD="§"', "The dog, Rex, is 9."),
        ("DB_PASSWORD='§'", "Mad Max 1979!"),
        ('GPG_PASSPHRASE="§"', "we must find the missing teapot"),
        ("1,postgres://app:§@db.internal/app,owner@example.org", PASSWORD),
        ('password = "§"', "my long pass phrase 9"),
        ('MNEMONIC="§"', SEED),
        ("MNEMONIC=§", f"{SEED} {SEED}"),
        ('{"mnemonic": "§"}', SEED),
        ("seed_phrase: §", SEED),
        ("postgres://app:§@h/db", "p@ss/" + "w0rd9"),
        ("mongodb+srv://app:§@h/db?user=me@example.org", "pass1@" + "ss/w0rd9"),
        ("redis://:§@h/0", "ab/" + "cd9"),
        ("https://bob:§@example.org/a.git@v2", PASSWORD),
    ],
)
def test_a_password_with_spaces_or_slashes_goes_whole_and_no_more(place, secret):
    assert_only_the_secret_goes(place, secret)


@pytest.mark.parametrize("text", cases(NOT_SECRETS), ids=lambda text: text[:12])
def test_what_is_no_secret_stays_word_for_word(text):
    for form in FORMS.values():
        assert redact(form(text)) == (form(text), 0)


@pytest.mark.parametrize(
    "lines",
    [
        PEM,
        armour("OPENSSH PRIVATE KEY", wrap(noise(400, BASE64), 70)),
        armour("EC PRIVATE KEY", ["Proc-Type: 4,ENCRYPTED", f"DEK-Info: AES-128-CBC,{noise(32, HEX)}", "", *KEY_LINES]),
        armour("PGP PRIVATE KEY BLOCK", ["Version: 2", "", *KEY_LINES, "=" + noise(4)]),
        PEM[:4],
        [*PEM[:4], PEM[4][:9]],
        PEM[3:],
    ],
    ids=["pem", "openssh", "encrypted", "pgp", "no end", "cut mid-line", "no beginning"],
)
@pytest.mark.parametrize("prefix", ["", "    ", "+", "{:6}\t", "{:6}→", "{}: ", "keys/id.pem:{}:"])
def test_a_private_key_goes_whole_however_it_is_printed(lines, prefix):
    printed = [prefix.format(number) + line for number, line in enumerate(lines, 8)]
    for name, form in FORMS.items():
        text, count = redact(form("\n".join([*printed, "and then the rest"])))
        assert count == 1 and "and then the rest" in text, name
        assert not [line for line in lines if len(line) > 8 and "-" not in line and line[-9:] in text], name


def test_a_secret_is_found_at_any_offset_of_a_long_text():
    for offset in range(2**16 - 12, 2**16 + 2):
        assert redact(" " * offset + GITHUB) == (" " * offset + "[redacted: github token]", 1)


def test_arguments_lose_secrets_in_strings_keys_and_named_members():
    arguments = {
        "command": f"echo {GITHUB}",
        "password": PASSWORD,
        "db": {"password": 20310417, "port": 5432, "secret": True, "token": None},
        "headers": {"Authorization": f"Bearer {noise(12)}", "Cookie": f"lang=en; sid={noise(24)}"},
        "env": [{"name": "API_KEY", "value": noise(20)}, {"name": "BUILD", "value": noise(20)}],
        "argv": ["login", "--password", PASSWORD, "host42"],
        "max_tokens": 100_000,
        GITHUB: 1,
        "ghp_" + noise(36, seed=1): 2,
    }
    original = json.dumps(arguments)
    redacted = redact_value(arguments)
    assert redacted == {
        "command": "echo [redacted: github token]",
        "password": "[redacted: password]",
        "db": {"password": "[redacted: password]", "port": 5432, "secret": True, "token": None},
        "headers": {"Authorization": "Bearer [redacted: credential]", "Cookie": "lang=en; sid=[redacted: cookie]"},
        "env": [{"name": "API_KEY", "value": "[redacted: secret]"}, {"name": "BUILD", "value": noise(20)}],
        "argv": ["login", "--password", "[redacted: password]", "host42"],
        "max_tokens": 100_000,
        "[redacted: github token]": 1,
        "[redacted: github token] 9": 2,
    }
    assert redact_value(redacted) == redacted
    assert json.dumps(arguments) == original


fragments = st.sampled_from(
    [
        *(token[:200] for _, token in TOKENS),
        *(part for place in cases(PLACES_OF_A_KEY + PLACES_OF_A_PASSWORD) for part in place.split("§")),
        *PEM,
        *"\"'\\\n =:@[]",
        PASSWORD,
        "[redacted: password]",
    ]
)
jumbles = st.lists(fragments | st.text(max_size=3), max_size=10).map("".join)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(jumbles)
def test_redacting_twice_changes_nothing_more(text):
    once, count = redact(text)
    assert redact(once) == (once, 0)
    assert (count == 0) == (once == text)


@settings(derandomize=True, deadline=None, max_examples=300)
@given(jumbles, jumbles)
def test_no_surrounding_text_hides_a_token(start, end):
    body = noise(36, seed=2)
    assert body not in redact(f"{start} ghp_{body} {end}")[0]
