# Names of the 2015 release, in lower case, that changed by more than letter case and underscores.
renamed:
  50words: FiftyWords
  lighting2: Lightning2
  lighting7: Lightning7
  noninvasivefatalecg_thorax1: NonInvasiveFetalECGThorax1
  noninvasivefatalecg_thorax2: NonInvasiveFetalECGThorax2
  sonyaiborobotsurface: SonyAIBORobotSurface1
  sonyaiborobotsurfaceii: SonyAIBORobotSurface2
  wordssynonyms: WordSynonyms

sets:
  # The UCR archive of 2018, with its numbers of training and test series.
  ACSF1: [100, 100]
  Adiac: [390, 391]
  AllGestureWiimoteX: [300, 700]
  AllGestureWiimoteY: [300, 700]
  AllGestureWiimoteZ: [300, 700]
  ArrowHead: [36, 175]
  Beef: [30, 30]
  BeetleFly: [20, 20]
  BirdChicken: [20, 20]
  BME: [30, 150]
  Car: [60, 60]
  CBF: [30, 900]
  Chinatown: [20, 345]
  ChlorineConcentration: [467, 3840]
  CinCECGTorso: [40, 1380]
  Coffee: [28, 28]
  Computers: [250, 250]
  CricketX: [390, 390]
  CricketY: [390, 390]
  CricketZ: [390, 390]
  Crop: [7200, 16800]
  DiatomSizeReduction: [16, 306]
  DistalPhalanxOutlineAgeGroup: [400, 139]
  DistalPhalanxOutlineCorrect: [600, 276]
  DistalPhalanxTW: [400, 139]
  DodgerLoopDay: [78, 80]
  DodgerLoopGame: [20, 138]
  DodgerLoopWeekend: [20, 138]
  Earthquakes: [322, 139]
  ECG200: [100, 100]
  ECG5000: [500, 4500]
  ECGFiveDays: [23, 861]
  ElectricDevices: [8926, 7711]
  EOGHorizontalSignal: [362, 362]
  EOGVerticalSignal: [362, 362]
  EthanolLevel: [504, 500]
  FaceAll: [560, 1690]
  FaceFour: [24, 88]
  FacesUCR: [200, 2050]
  FiftyWords: [450, 455]
  Fish: [175, 175]
  FordA: [3601, 1320]
  FordB: [3636, 810]
  FreezerRegularTrain: [150, 2850]
  FreezerSmallTrain: [28, 2850]
  Fungi: [18, 186]
  GestureMidAirD1: [208, 130]
  GestureMidAirD2: [208, 130]
  GestureMidAirD3: [208, 130]
  GesturePebbleZ1: [132, 172]
  GesturePebbleZ2: [146, 158]
  GunPoint: [50, 150]
  GunPointAgeSpan: [135, 316]
  GunPointMaleVersusFemale: [135, 316]
  GunPointOldVersusYoung: [135, 316]
  Ham: [109, 105]
  HandOutlines: [1000, 370]
  Haptics: [155, 308]
  Herring: [64, 64]
  HouseTwenty: [40, 119]
  InlineSkate: [100, 550]
  InsectEPGRegularTrain: [62, 249]
  InsectEPGSmallTrain: [17, 249]
  InsectWingbeatSound: [220, 1980]
  ItalyPowerDemand: [67, 1029]
  LargeKitchenAppliances: [375, 375]
  Lightning2: [60, 61]
  Lightning7: [70, 73]
  Mallat: [55, 2345]
  Meat: [60, 60]
  MedicalImages: [381, 760]
  MelbournePedestrian: [1200, 2450]
  MiddlePhalanxOutlineAgeGroup: [400, 154]
  MiddlePhalanxOutlineCorrect: [600, 291]
  MiddlePhalanxTW: [399, 154]
  MixedShapesRegularTrain: [500, 2425]
  MixedShapesSmallTrain: [100, 2425]
  MoteStrain: [20, 1252]
  NonInvasiveFetalECGThorax1: [1800, 1965]
  NonInvasiveFetalECGThorax2: [1800, 1965]
  OliveOil: [30, 30]
  OSULeaf: [200, 242]
  PhalangesOutlinesCorrect: [1800, 858]
  Phoneme: [214, 1896]
  PickupGestureWiimoteZ: [50, 50]
  PigAirwayPressure: [104, 208]
  PigArtPressure: [104, 208]
  PigCVP: [104, 208]
  PLAID: [537, 537]
  Plane: [105, 105]
  PowerCons: [180, 180]
  ProximalPhalanxOutlineAgeGroup: [400, 205]
  ProximalPhalanxOutlineCorrect: [600, 291]
  ProximalPhalanxTW: [400, 205]
  RefrigerationDevices: [375, 375]
  Rock: [20, 50]
  ScreenType: [375, 375]
  SemgHandGenderCh2: [300, 600]
  SemgHandMovementCh2: [450, 450]
  SemgHandSubjectCh2: [450, 450]
  ShakeGestureWiimoteZ: [50, 50]
  ShapeletSim: [20, 180]
  ShapesAll: [600, 600]
  SmallKitchenAppliances: [375, 375]
  SmoothSubspace: [150, 150]
  SonyAIBORobotSurface1: [20, 601]
  SonyAIBORobotSurface2: [27, 953]
  StarLightCurves: [1000, 8236]
  Strawberry: [613, 370]
  SwedishLeaf: [500, 625]
  Symbols: [25, 995]
  SyntheticControl: [300, 300]
  ToeSegmentation1: [40, 228]
  ToeSegmentation2: [36, 130]
  Trace: [100, 100]
  TwoLeadECG: [23, 1139]
  TwoPatterns: [1000, 4000]
  UMD: [36, 144]
  UWaveGestureLibraryAll: [896, 3582]
  UWaveGestureLibraryX: [896, 3582]
  UWaveGestureLibraryY: [896, 3582]
  UWaveGestureLibraryZ: [896, 3582]
  Wafer: [1000, 6164]
  Wine: [57, 54]
  WordSynonyms: [267, 638]
  Worms: [181, 77]
  WormsTwoClass: [181, 77]
  Yoga: [300, 3000]
  # The UEA multivariate archive.
  ArticularyWordRecognition:
  AtrialFibrillation:
  BasicMotions:
  CharacterTrajectories:
  Cricket:
  DuckDuckGeese:
  EigenWorms:
  Epilepsy:
  EthanolConcentration:
  ERing:
  FaceDetection:
  FingerMovements:
  HandMovementDirection:
  Handwriting:
  Heartbeat:
  InsectWingbeat:
  JapaneseVowels:
  Libras:
  LSST:
  MotorImagery:
  NATOPS:
  PenDigits:
  PEMS-SF:
  PhonemeSpectra:
  RacketSports:
  SelfRegulationSCP1:
  SelfRegulationSCP2:
  SpokenArabicDigits:
  StandWalkJump:
  UWaveGestureLibrary:
