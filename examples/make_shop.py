"""Write the made-up shop of docs/shop.md: products.csv, orders.csv and subscribers.csv."""

import csv
import random
from datetime import date, timedelta
from pathlib import Path

BRANDS = "Alder", "Birch", "Cedar", "Larch"
KITS = {
    "Coffee": {"espresso machine": 240, "coffee beans": 12, "milk jug": 18, "descaler": 7},
    "Tea": {"teapot": 35, "green tea": 9, "tea cups": 22, "tea strainer": 6},
    "Baking": {"stand mixer": 310, "bread flour": 4, "loaf tin": 14, "dough scraper": 5},
    "Camping": {"tent": 180, "tent pegs": 8, "sleeping mat": 45, "lantern": 25},
}
NEW = {"Coffee": "cold brew jar", "Tea": "matcha whisk", "Baking": "proofing basket"}
CUSTOMERS, DAYS = 600, 180


def sku(brand: str, name: str) -> str:
    return f"{brand}-{name}".lower().replace(" ", "-")


def products(draws: random.Random) -> list[tuple[object, ...]]:
    """The kits have been on sale for a year. No one has bought the new products yet."""
    old = [(kit, *item, 365) for kit, items in KITS.items() for item in items.items()]
    new = [(kit, name, 19, draws.randint(1, 9)) for kit, name in NEW.items()]
    return [
        (
            sku(brand, name),
            f"{brand} {name}",
            department,
            brand,
            price,
            "no" if draws.random() < 0.1 else "yes",
            date.today() - timedelta(age),
            f"/images/{sku(brand, name)}.jpg",
        )
        for department, name, price, age in old + new
        for brand in BRANDS
    ]


def orders(draws: random.Random) -> list[tuple[object, ...]]:
    """A customer has two hobbies and a favourite brand. An order is some of one kit."""
    rows: list[tuple[object, ...]] = []
    for customer in range(1, CUSTOMERS + 1):
        hobbies, favourite = draws.sample(list(KITS), 2), draws.choice(BRANDS)
        for age in draws.sample(range(1, DAYS), 3):
            brand = favourite if draws.random() < 0.5 else draws.choice(BRANDS)
            for name in draws.sample(list(KITS[draws.choice(hobbies)]), draws.randint(1, 3)):
                rows.append((customer, sku(brand, name), date.today() - timedelta(age)))
    return rows


def write(name: str, header: str, rows: list[tuple[object, ...]]) -> None:
    with Path(name).open("w", newline="") as file:
        csv.writer(file).writerows([header.split(","), *rows])


if __name__ == "__main__":
    draws = random.Random(0)
    write("products.csv", "sku,title,department,brand,price,in_stock,added,image", products(draws))
    write("orders.csv", "customer_id,sku,date", orders(draws))
    write("subscribers.csv", "customer_id", [(number,) for number in range(1, CUSTOMERS, 10)])
