"""Synthetic bot-style stub articles about athletes. The text is model-written."""

from random import Random

SLOTS = {
    "city": [
        ("Өфөлә", "Уфе"),
        ("Мәскәүҙә", "Москве"),
        ("Ҡазанда", "Казани"),
        ("Силәбелә", "Челябинске"),
        ("Сибайҙа", "Сибае"),
        ("Стәрлетамаҡта", "Стерлитамаке"),
    ],
    "month": [("ғинуарында", "января"), ("мартында", "марта"), ("июнендә", "июня"), ("июлендә", "июля")],
    "coach": [
        ("Ғәлин", "Галин"),
        ("Хәбиров", "Хабиров"),
        ("Йосопов", "Юсупов"),
        ("Сәлимов", "Салимов"),
        ("Вәлиев", "Валиев"),
        ("Ҡотлоев", "Кутлуев"),
    ],
    "medal": [("алтын", "золотую"), ("көмөш", "серебряную"), ("бронза", "бронзовую")],
    "side": [("һул", "левого"), ("уң", "правого")],
    "job": [
        ("уҡытыусы", "учителем"),
        ("табип", "врачом"),
        ("рәссам", "художником"),
        ("һатыусы", "продавцом"),
    ],
    "year": [(str(year),) * 2 for year in range(1950, 2000)],
    "games": [(str(games),) * 2 for games in range(25, 400, 10)],
}
SENTENCE_TEMPLATES = [
    ("Ул {year} йылдың 5 {month} {city} тыуған.", "Он родился 5 {month} {year} года в {city}."),
    (
        "Уның беренсе тренеры {coach} була, улар {year} йылда таныша.",
        "Его первым тренером стал {coach}, они познакомились в {year} году.",
    ),
    (
        "Командала ул {side} һаҡсы булып уйнай һәм {games} матч үткәрә.",
        "В команде он играл на месте {side} защитника и провёл {games} матчей.",
    ),
    (
        "{year} йылда ил чемпионатында {medal} миҙал яулай.",
        "В {year} году завоевал {medal} медаль на чемпионате страны.",
    ),
]


JOB_TEMPLATE = (
    "{year} йылдан ул тыуған ҡалаһында {job} булып эшләй.",
    "С {year} года он работал {job} в родном городе.",
)


def generate_athlete_stubs(count, templates=SENTENCE_TEMPLATES):
    """Return `count` linked articles, their parallel pairs, and their pairs in which one slot differs."""
    random = Random(1)
    articles = []
    parallel_pairs = set()
    mismatched_pairs = set()
    for index in range(count):
        sources = []
        targets = []
        for source_template, target_template in templates:
            source_slots = {name: random.choice(values) for name, values in SLOTS.items()}
            resampled_slot = random.choice([name for name in SLOTS if f"{{{name}}}" in source_template])
            target_slots = dict(source_slots)
            if random.random() < 0.4:
                target_slots[resampled_slot] = random.choice(SLOTS[resampled_slot])
            source = source_template.format(**{name: value[0] for name, value in source_slots.items()})
            target = target_template.format(**{name: value[1] for name, value in target_slots.items()})
            sources.append(source)
            targets.append(target)
            if target_slots == source_slots:
                parallel_pairs.add((source, target))
            else:
                mismatched_pairs.add((source, target))
        articles.append((f"Уйынсы {index}", f"Игрок {index}", " ".join(sources), " ".join(targets)))
    return articles, parallel_pairs, mismatched_pairs
