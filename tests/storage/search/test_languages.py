import pytest

from rethread.storage.records import NewItem
from tests.storage.search.searching import History

FORMS = [
    ("supprimer", "Nous avons gardé les colonnes supprimées."),
    ("journal", "Les journaux sont vides."),
    ("corrigé", "Corrigeons le test."),
    ("attendre", "Le serveur attendait une réponse."),
    ("löschen", "Wir haben die Tabelle gelöscht."),
    ("ausführen", "Das Skript wurde ausgeführt."),
    ("Vertrag", "Die Verträge fehlen."),
    ("speichern", "Der Dienst speichert nichts."),
    ("função", "As funções não mudaram."),
    ("apagar", "Apagamos os arquivos antigos."),
    ("mensagens", "Uma mensagem chegou."),
    ("borrar", "Borramos los archivos temporales."),
    ("conexiones", "La conexión falló."),
    ("escribir", "El proceso escribía muy lento."),
    ("ошибка", "Ошибок больше нет."),
    ("новая", "Поставили новый сервер."),
    ("файлов", "Файл пуст."),
    ("удалить", "Таблицу удалили вчера."),
]


@pytest.fixture
def history(store):
    return History(store)


async def test_a_word_finds_its_other_forms_among_five_languages(history):
    *ids, _ = await history.add(*(text for _, text in FORMS), "The logs are empty.")
    for (query, _), expected in zip(FORMS, ids, strict=True):
        results = await history.search(query)
        assert ([hit.found.id for hit in results.hits], results.loosened) == ([expected], None), query


async def test_the_form_that_was_typed_comes_first(history):
    other, typed = await history.add("Wir haben die Tabelle gelöscht.", "Wir werden die Tabelle löschen.")
    assert await history.ids("löschen") == [typed, other]


async def test_another_languages_forms_do_not_count_in_english_or_in_code(history):
    french, english, *_ = await history.add(
        "Nous avons changé les dates.",
        "The data is in the bucket.",
        "The date of the release is set.",
        NewItem("tool", "result", "os.date(o)"),
    )
    assert await history.ids("data") == [english, french]


async def test_a_form_in_a_text_that_shows_no_language_is_offered_as_a_guess(history):
    [title] = await history.add("Tabellen gelöscht")
    results = await history.search("löschen")
    assert [hit.found.id for hit in results.hits] == [title]
    assert "geloscht" in results.loosened


async def test_no_foreign_form_is_guessed_from_english_text(history):
    await history.add("The portions of it are small.")
    assert await history.ids("porterait") == []


@pytest.mark.parametrize(
    ("question", "grammar", "answer"),
    [
        ("Pourquoi avons-nous supprimé le cache ?", "Pourquoi avons-nous le temps ?", "Il faut supprimer ce cache."),
        ("Warum haben wir den Cache gelöscht?", "Warum haben wir den Tag frei?", "Cache löschen, sofort."),
        ("Por que nós apagamos o cache?", "Por que nós temos o dia livre?", "Vou apagar esse cache."),
        ("¿Por qué hemos borrado el caché?", "¿Por qué hemos tenido el día libre?", "Voy a borrar ese caché."),
        ("Почему мы удалили этот кэш?", "Почему мы ждём этот день?", "Надо удалить кэш."),
    ],
)
async def test_the_stop_words_of_a_question_match_nothing(history, question, grammar, answer):
    [_], [expected] = await history.add(grammar, name="other"), await history.add(answer)
    assert await history.ids(question) == [expected]


@pytest.mark.parametrize("query", ["die bin", "Lake Como", "what is in Como or Big Sur", "ls -la -l"])
async def test_a_stop_word_of_another_language_still_counts_in_an_english_query(history, query):
    [expected] = await history.add("Workers die near Como, LA.")
    assert await history.ids(query) == [expected]
