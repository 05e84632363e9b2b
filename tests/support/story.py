"""A model-written Bashkir story, its Russian translation and their reference alignment."""

import docx

# Paragraphs of links, each a list of Bashkir sentences and a list of Russian ones.
STORY = [
    [(["Ауыл китапханаһының тарихы"], ["История сельской библиотеки"])],
    [
        (
            ["Китапхана 1936 йылда иҫке мәктәп бинаһында асыла."],
            ["Библиотека открылась в 1936 году в здании старой школы."],
        ),
        (["Уның беренсе мөдире Фәриҙә Ғәлиева була."], ["Её первой заведующей стала Фарида Галиева."]),
        (
            ["Ул Өфөнән 400 китап алып ҡайта, ә колхоз өҫтәлдәр һәм ултырғыстар һатып ала."],
            ["Она привезла из Уфы 400 книг.", "А колхоз купил столы и стулья."],
        ),
        (["Һуғыш йылдарында бында госпиталь урынлаша."], ["В годы войны здесь размещался госпиталь."]),
        (["Кистәрен уҡытыусылар һалдаттарға гәзит уҡый."], ["По вечерам учителя читали солдатам газеты."]),
    ],
    [
        (["1975 йылда яңы ике ҡатлы бина төҙөлә."], ["В 1975 году было построено новое двухэтажное здание."]),
        ([], ["Фотография предоставлена редакцией."]),
        (
            ["Беренсе ҡатта музей эшләй.", "Икенсе ҡатта уҡыу залы бар.", "Подвалда архив һаҡлана."],
            ["На первом этаже работает музей, на втором этаже есть читальный зал, в подвале хранится архив."],
        ),
        (
            ["Бөгөн фондта 12 мең китап һәм журнал иҫәпләнә."],
            ["Сегодня фонд насчитывает 12 тысяч книг и журналов."],
        ),
        (
            ["Балалар өсөн шахмат клубы һәм театр студияһы асылған."],
            ["Для детей открыты шахматный клуб и театральная студия."],
        ),
        (["Һәр йыл май айында шиғриәт фестивале үтә."], ["Каждый год в мае проходит фестиваль поэзии."]),
        (["Былтыр уға Ҡазандан 15 шағир килде."], ["В прошлом году на него приехали 25 поэтов из Казани."]),
        (
            ["Киләһе йыл китапханаға интернет үткәреләсәк."],
            ["В следующем году в библиотеку проведут интернет."],
        ),
    ],
]
LINKS = [link for paragraph in STORY for link in paragraph]
BA_SENTENCES = [sentence for source_sentences, _ in LINKS for sentence in source_sentences]
RU_SENTENCES = [sentence for _, target_sentences in LINKS for sentence in target_sentences]
FAITHFUL_PAIRS = [(" ".join(ba), " ".join(ru)) for ba, ru in LINKS if ba and "15" not in ba[0]]


def get_paragraphs(side):
    return [" ".join(sentence for link in paragraph for sentence in link[side]) for paragraph in STORY]


def write_document(path, lines):
    path.parent.mkdir(parents=True, exist_ok=True)
    if path.suffix == ".docx":
        document = docx.Document()
        for line in lines:
            document.add_paragraph(line)
        document.save(path)
    else:
        path.write_text("\n".join(lines), encoding="utf-8")
    return path
