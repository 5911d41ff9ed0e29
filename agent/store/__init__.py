"""Everything that a station keeps: one SQLite database, with the images in files beside it."""

from pathlib import Path

from agent.store.alerts import Alerts
from agent.store.boards import Boards
from agent.store.challenge_set import ChallengeSets
from agent.store.changes import Changes
from agent.store.classifiers import ClassifierArchive
from agent.store.examples import ExampleFiles
from agent.store.good_boards import GoodBoards
from agent.store.images import Images
from agent.store.labels import Labels
from agent.store.migrations import MIGRATIONS
from agent.store.model_archive import ModelArchive
from agent.store.names import Names
from agent.store.outbox import Outbox
from agent.store.products import Products
from agent.store.quality import Quality
from agent.store.queue import LabelQueue
from agent.store.references import References
from service.database import Database


class Store:
    """The database's tables and the folders beside it. It may be opened beside a running agent."""

    def __init__(self, state_dir: Path) -> None:
        self.database = Database(state_dir / "station.db", MIGRATIONS)
        self.images = Images(state_dir.absolute())
        self.boards = Boards(self.database)
        self.alerts = Alerts(self.database)
        self.names = Names(self.database)
        self.labels = Labels(self.database, self.images, self.names)
        self.examples = ExampleFiles(self.images.state_dir, self.labels)
        self.classifiers = ClassifierArchive(self.images.state_dir)
        self.queue = LabelQueue(self.database)
        self.products = Products(self.database)
        self.good_boards = GoodBoards(self.database, self.images)
        self.challenge_sets = ChallengeSets(self.database, self.images)
        self.references = References(self.database, self.images.state_dir)
        self.quality = Quality(self.database, self.names)
        self.outbox = Outbox(self.database)
        self.changes = Changes(self.database)
        self.models = ModelArchive(self.images.state_dir, self.changes)

    def close(self) -> None:
        """Close the database."""
        self.database.close()
